"""What an agent's free text asks and claims, read by code so that no reward needs a judge."""

import re
from collections.abc import Iterator

from shopcorpus.schemas.orders import OrderStatus

_SENTENCE = re.compile(r".+?(?:[.!?](?=\s|$)|[。！？\n]|$)")
_REQUEST = re.compile(
    r"[?？]|请(?:提供|告诉|确认)|please (?:tell|give|send|share|provide|confirm)"
    r"|let me know (?:your|wh|how|the)|i(?:'ll| will)? need (?:your|the|to know)"
    r"|\b(?:can|could|may) (?:i (?:get|have)|you (?:tell|give|send))",
    re.IGNORECASE,
)
_CLOSING = re.compile(r"anything else|something else|any other|further (?:help|assist)", re.I)


def sentences(text: str) -> list[str]:
    return _SENTENCE.findall(text)


def questions(text: str) -> list[str]:
    """The sentences that ask for something, other than "anything else?"."""
    return [s for s in sentences(text) if _REQUEST.search(s) and not _CLOSING.search(s)]


_STATUS = re.compile(
    r"\b(?:(?P<pending>pending|being (?:prepared|processed|packed)|processing|awaiting ship\w+)"
    r"|(?P<shipped>shipped|dispatched|in transit|on (?:its|the) way|sent out)"
    r"|(?P<delivered>delivered|arrived)|(?P<cancelled>cancell?ed)|(?P<returned>returned))\b",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r"[,;:]| - | (?:but|and|so) ")
_DENIED = re.compile(r"\b(?:not|never|no longer|yet to)\b|n['’]t\b", re.IGNORECASE)
_UNREAL = re.compile(
    r"\b(?:will|should|would|can|could|may|might|once|when|if|whether|until|before|be|as soon as)\b"
    r"|['’]ll\b",
    re.IGNORECASE,
)


def statuses(text: str) -> set[str]:
    """The order statuses stated as fact. "Will be delivered" and "not cancelled" state none."""
    return set(_statuses(text))


def _statuses(text: str) -> Iterator[str]:
    for sentence in sentences(text):
        for clause in _CLAUSE_END.split(sentence):
            for match in _STATUS.finditer(clause):
                before, status = clause[: match.start()], str(match.lastgroup)
                if _DENIED.search(before):
                    if status == "shipped" and re.search(r"\byet\b", clause):
                        yield "pending"
                elif re.search(r"\bor\b", before):
                    yield "unsure"
                elif not _UNREAL.search(before):
                    yield status


def states_only(text: str, status: OrderStatus) -> bool:
    """Whether the text gives this status, and no other but those that lead up to it."""
    earlier = {"delivered": {"shipped"}, "returned": {"shipped", "delivered"}}.get(status, set())
    return statuses(text) - earlier == {status}


_ID = re.compile(r"#\w*\d\w*|\b\d{4}-\d\d-\d\d\b|\b[A-Za-z_-]*\d{5,}\w*", re.ASCII)


def ids(text: str) -> set[str]:
    """Order numbers, tracking numbers, dates and the like: things that must never be invented."""
    return {found.lstrip("#") for found in _ID.findall(text)}


def mentions(text: str, name: str) -> bool:
    """Whether `name` stands in the text as a whole, so that 1234 is not found in 12345."""
    pattern = rf"(?<![0-9a-z]){re.escape(name.lstrip('#').lower())}(?![0-9a-z])"
    return re.search(pattern, text.lower()) is not None
