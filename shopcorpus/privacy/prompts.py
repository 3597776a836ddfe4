"""Tells a customer's details in a bot's prompt and tool schemas from the shop's own.

Most of what looks personal there is not: the bot's name, a support line, an example. The last cue
before a detail says whose it is, and a detail with no cue is taken for a customer's.
"""

import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from importlib import resources
from typing import Any, Literal, NamedTuple

import msgspec

from shopcorpus.privacy.fields import Field, fields, kind_of
from shopcorpus.privacy.known import Known
from shopcorpus.privacy.language import language_of_text
from shopcorpus.privacy.text import KEEP, Find, Text
from shopcorpus.privacy.words import fold, names
from shopcorpus.privacy.writing import Json

Owner = Literal["customer", "shop", "example", ""]

DESK = re.compile(
    r"(?:(?:customer|kunden)?[._-]?(?:help|support|service|care)|info|contact|kontakt|hello|hi|mail"
    r"|sales|orders?|returns?|billing|shop|store|team|admin|office|no.?reply|kefu)(?:desk)?[\d@+._-]"
)
"""The start of an address that is more likely a business's than a person's."""
_WORDS = tomllib.loads(resources.files(__package__).joinpath("prompts.toml").read_text("utf-8"))
_CUE = re.compile(
    "|".join(
        rf"(?P<{owner}>(?<![a-zà-ÿ])(?:{'|'.join(_WORDS[owner])})(?![a-zà-ÿ]))"
        for owner in ("example", "shop", "customer")
    ),
    re.IGNORECASE,
)
_PERSONA = re.compile(rf"(?i:{'|'.join(_WORDS['persona'])})[ \"“*]*([A-ZÀ-Þ][a-zà-ÿ]+)(?![\w'’])")
_HEADING = re.compile(r"\s*(?:#.*|<[^/>]+>|.*[:：{\[]\**|[\[*=-]+[^\]*=]+[\]*=-]+)\s*")
_SENTENCE = re.compile(r"(?<=[a-z\d)]{2}[.!?])\s+(?=[A-Z])|[。！？]")
_LABEL = re.compile(r"[\s*\"'{-]*([\w -]{1,24})[*\"']*[:：=]")
_PAIR = re.compile(r"""["'](\w{1,40})["']\s*:\s*(["'])(.{1,200}?)\2""")
_KEY_BEFORE = re.compile(r"""(\w+)["']\s*:\s*["']$""")
_INTRODUCED = re.compile(
    rf"(?:[:：=>]|(?<![a-z])(?:{'|'.join(_WORDS['introductions'])}))[ *\"']*$", re.I
)
_PLACE = re.compile(r"[A-Z][A-Za-z]{2}|[^\0-\x7f]")
_KEYED = ("name", "email", "phone", "username", "address", "postal_code", "birth_date", "secret")
_PUBLIC = re.compile("|".join(_WORDS["public"]), re.IGNORECASE)
_FILLED_KEYS = ("enum", "const", "default")


class Detail(NamedTuple):
    find: Find
    value: str
    """In lower case."""
    owner: Owner


class Prompts:
    """Each prompt, and each line of prompts that are filled in, is examined once."""

    def __init__(self, examined: Callable[[str, str], Text]) -> None:
        self._examined = examined
        self._finds = lru_cache(20_000)(self._in_line)
        self.details = lru_cache(256)(self._details)
        self.in_tools = lru_cache(256)(self._in_tools)

    def _in_line(self, line: str, language: str) -> tuple[Find, ...]:
        """A record that was pasted in says by its keys what its values are."""
        text = self._examined(line, language)
        pairs = ((*match.span(3), kind_of(match[1])) for match in _PAIR.finditer(line))
        text.claim_rest(find for find in pairs if find[2] in _KEYED)
        return text.finds

    def _details(self, prompt: str) -> list[Detail]:
        found = [Detail((*m.span(1), "name"), m[1].lower(), "example") for m in _personas(prompt)]
        language, at = language_of_text(prompt[:300], "en"), 0
        heading: Owner = ""
        is_open = False
        for line in prompt.split("\n"):
            if heading != "example" and _opens_record(line):
                heading = "customer"
            for start, end, kind in self._finds(line, language) if line.strip() else ():
                owner = _owner(line, (start, end, kind), heading)
                if owner == "example" or _may_be_filled_in(line, start, end, kind):
                    value = line[start:end].lower()
                    found.append(Detail((at + start, at + end, kind), value, owner))
            if _HEADING.fullmatch(line):
                heading, is_open = _under(line, heading), False
            elif line.strip():
                is_open = True
            elif is_open:
                heading, is_open = "", False
            at += len(line) + 1
        return found

    def _in_tools(self, encoded: str) -> list[tuple[Field, list[Detail]]]:
        """What describes a parameter speaks of any customer, so its details are examples."""
        own = {tool.get("function", {}).get("description") for tool in msgspec.json.decode(encoded)}
        found = []
        for field in fields(encoded):
            is_filled = field.value in own or field.key in _FILLED_KEYS
            if field.quoted and (details := self._details(field.value)):
                found.append((field, details if is_filled else list(map(_as_example, details))))
        return found


class Briefing:
    """One dialogue's prompts and tools."""

    def __init__(self, prompts: Prompts, texts: Sequence[str], tools: Sequence[Any]) -> None:
        self._prompts = [(text, prompts.details(text)) for text in texts]
        self._encoded = msgspec.json.encode(tools).decode()
        self._fields = prompts.in_tools(self._encoded) if tools else []
        self._theirs: set[str] = set()

    def settle(self, chat: Sequence[Text], typed: Iterable[Text], known: Known) -> None:
        """What is the shop's here is kept in the chat too, and what is the customer's is not."""
        self._theirs = {value.lower() for value, _ in _found(typed)}
        kept = set()
        for text, details in self._prompts:
            for detail in details:
                start, end, kind = detail.find
                if self._is_theirs(detail):
                    known.add(text[start:end], kind)
                elif detail.owner:
                    kept.add(detail.value)
        for said in chat if kept else ():
            said.finds = tuple(
                (start, end, KEEP if said.original[start:end].lower() in kept else kind)
                for start, end, kind in said.finds
            )

    def prompts(self, chat: Iterable[Text], declared: Iterable[Text], language: str) -> list[Text]:
        """A lone word that the chat took for a name is too doubtful to change a prompt."""
        known = Known(language)
        sure = (found for found in _found(chat) if not _is_lone_name(*found))
        for value, kind in (*sure, *_found(declared)):
            known.add(value, kind)
        texts = [self._text(*prompt) for prompt in self._prompts]
        known.spread(texts)
        return texts

    def tools(self) -> Json:
        parts = [(field, self._text(field.value, details)) for field, details in self._fields]
        return Json(self._encoded, list(parts))

    def _text(self, original: str, details: list[Detail]) -> Text:
        text = Text.of(original)
        finds = (
            d.find if self._is_theirs(d) else (d.find[0], d.find[1], KEEP)
            for d in details
            if d.owner or self._is_theirs(d)
        )
        text.claim(sorted(finds, key=lambda find: (find[0], -find[1], find[2] != KEEP)))
        return text

    def _is_theirs(self, detail: Detail) -> bool:
        kind = detail.find[2]
        if kind == KEEP or detail.owner == "example":
            return False
        if _is_lone_name(detail.value, kind) and detail.owner != "customer":
            return not detail.owner and detail.value in self._theirs
        return detail.owner != "shop" or detail.value in self._theirs


def _personas(prompt: str) -> Iterator[re.Match[str]]:
    return (match for match in _PERSONA.finditer(prompt) if not _last_cue(match[1]))


def _may_be_filled_in(line: str, start: int, end: int, kind: str) -> bool:
    """The tagger learnt from chats and errs on instructions, but a program writes values neatly."""
    value, digits = line[start:end], sum(map(str.isdigit, line[start:end]))
    if kind == "name":
        words = value.split()
        if _INTRODUCED.search(line[max(0, start - 20) : start]):
            return not value.islower() or fold(words[0]) in names()
        is_neat = len(words) > 1 and words[0].istitle() and words[-1].istitle()
        return is_neat and (not value.isascii() or any(fold(word) in names() for word in words))
    if kind == "address":
        return digits > 0 and bool(_PLACE.search(value))
    return digits >= 7 if kind == "phone" else digits > 0 or kind == "email" or _is_set(line, start)


def _is_set(line: str, start: int) -> bool:
    return line[:start].rstrip(" *\"'").endswith((":", "：", "="))


def _under(line: str, outer: Owner) -> Owner:
    """Whose the lines below a heading are."""
    is_nested = outer == "customer" and not line.startswith("#")
    return _last_cue(line) or (outer if is_nested else "shop" if _PUBLIC.search(line) else "")


def _owner(line: str, find: Find, heading: Owner) -> Owner:
    """`example` is whatever stays the shop's even if a customer types it too."""
    start, end, kind = find
    if heading == "example" or (kind == "email" and DESK.match(line[start:end].lower())):
        return "example"
    before = _SENTENCE.split(line[:start])[-1]
    if (key := _KEY_BEFORE.search(before)) and kind_of(key[1]) == "name":
        return _last_cue(key[1]) or "customer"
    # A person's mailbox needs a cue of its own to count as the shop's.
    if owner := _last_cue(before) or ("" if (kind, heading) == ("email", "shop") else heading):
        return owner
    return "shop" if kind != "email" and _PUBLIC.search(before + line[start:end]) else ""


@lru_cache(4096)
def _opens_record(line: str) -> bool:
    """`Customer: ...` and `Name: ...` speak for the lines below them too."""
    label = _LABEL.match(line)
    return bool(label and (_last_cue(label[1]) == "customer" or label[1].lower() == "name"))


@lru_cache(4096)
def _last_cue(text: str) -> Owner:
    owner: Any = ""
    for match in _CUE.finditer(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)):
        owner = match.lastgroup
    return owner  # type: ignore[no-any-return]


def _as_example(detail: Detail) -> Detail:
    return detail if detail.owner == "example" else detail._replace(owner="shop")


def _is_lone_name(value: str, kind: str) -> bool:
    return kind == "name" and " " not in value and value.isascii()


def _found(texts: Iterable[Text]) -> Iterator[tuple[str, str]]:
    return ((t.original[a:b], kind) for t in texts for a, b, kind in t.finds if kind != KEEP)
