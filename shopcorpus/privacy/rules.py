"""Finds the details in single texts: sure forms first, then the tagger, then check digits."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shopcorpus.privacy import links, patterns, references
from shopcorpus.privacy.cues import TOPICS
from shopcorpus.privacy.features import DOUBT, LONG_NUMBER
from shopcorpus.privacy.judging import believed
from shopcorpus.privacy.shop import Shop
from shopcorpus.privacy.tagger import Context, Reading, tag
from shopcorpus.privacy.text import KEEP, Find, Text
from shopcorpus.privacy.tokens import plain_numbers
from shopcorpus.privacy.words import fold, lists

_MAY_HAVE_FORM = re.compile(r"[@＠%&=\\(\[]")
_MAY_BE_IP = re.compile(r"[.:](?:\d+\.\d+\.\d|[\da-fA-F]{0,4}:[\da-fA-F]{0,4}:|:)")
_AFTER_COUNTRY = "|".join(rf"(?<=\b[A-Za-z]{{2}}[\s.-]{{{gap}}}\d)" for gap in range(4))
_MAY_BE_IBAN = re.compile(rf"\d(?:{_AFTER_COUNTRY})[\w\s./-]{{12}}", re.ASCII)
# Where one of these is in the air, even everyday words may be a detail.
_TELLING = sum(TOPICS[topic] for topic in ("name", "username", "secret", "birth_date", "street"))
_ASKED = _TELLING | TOPICS["address"] | TOPICS["email"]
_HANDLE = re.compile(r"(?<![\w#/.-])[A-Za-z][A-Za-z.]{1,30}+[\d_]\w*+", re.ASCII)
_BRACKETED = re.compile(r" \((\d{5})\)")
_MAX_REMEMBERED, _MAX_LENGTH = 50_000, 300


class Look(NamedTuple):
    """A text with its sure forms found, and all that was found in each context so far."""

    text: Text
    reading: Reading
    verdicts: dict[Context, Text]


class Rules:
    def __init__(self, shop: Shop, keep: Sequence[str]) -> None:
        self.shop = shop
        kept = "|".join(map(re.escape, sorted(filter(None, keep), key=len, reverse=True)))
        # Keeping `help@shop.com` must not shield half of `selfhelp@shop.com`.
        edged = rf"(?<![A-Za-z0-9_])(?<![A-Za-z0-9][.+-])(?:{kept})(?![A-Za-z0-9_@]|\.\w+@)"
        self._keep = re.compile(edged, re.IGNORECASE) if kept else None
        self._seen: dict[tuple[str, str], Look] = {}
        self._readings: dict[tuple[str, str], Reading] = {}

    def keeps(self, value: str) -> bool:
        return bool(self._keep and self._keep.fullmatch(value.strip()))

    def look(self, content: str, language: str, claimed: Sequence[Find] = ()) -> Look:
        # Greetings, canned replies and tool results repeat a great deal.
        if not claimed and (seen := self._seen.get((content, language))):
            return seen
        text = Text.of(content)
        if claimed:
            text.claim(claimed)
        if self._keep:
            text.claim((*match.span(), KEEP) for match in self._keep.finditer(content))
        claim_forms(text)
        key = plain_numbers(text.rest), language
        look = Look(text, self._readings.get(key) or Reading(*key), {})
        if len(content) <= _MAX_LENGTH and not claimed:
            if len(self._seen) >= _MAX_REMEMBERED:
                self._seen.clear()
                self._readings.clear()
            self._seen[content, language], self._readings[key] = look, look.reading
        return look

    def examine(self, jobs: Sequence[tuple[Look, Context]]) -> None:
        """Give each look its verdict in that context."""
        tag([(look.reading, context) for look, context in jobs])
        for look, context in jobs:
            finds = look.reading.finds[context]
            topics = look.reading.signals | context.asked | context.open | context.recent
            language = look.reading.language
            text = Text(look.text.original, look.text.rest, look.text.finds)
            if look.reading.signals & LONG_NUMBER:
                if numbers := patterns.numbers(text.rest):
                    text.claim(self._checked(text.rest, numbers, language, finds, context, topics))
                if "(" in text.rest:
                    text.claim(_postal_codes(text.rest))
                if self.shop.has_customers:
                    text.claim(self._customers(text.rest))
            if finds:
                text.claim_rest(believed(text.original, finds, topics, language, self.shop))
            look.verdicts[context] = text

    def _checked(
        self,
        text: str,
        numbers: list[tuple[int, int]],
        language: str,
        tagged: list[Find],
        context: Context,
        topics: int,
    ) -> Iterator[Find]:
        """Check digits know the kind and the ends of a number better than the tagger does."""
        for start, end in numbers:
            value = text[start:end]
            if (start, end, "phone") in tagged and len(value) < 15:
                continue
            kind = (
                "phone" if self.shop.has_phone(value) else patterns.kind_of_number(value, language)
            )
            if not kind and topics & TOPICS["card"] and patterns.could_be_card(value):
                kind = "card"
            is_tagged = any(first < end and start < last for first, last, _ in tagged)
            if kind == "phone" and is_tagged and value[0] != "+":
                continue
            is_asked_for = context.asked & TOPICS["order"] and kind == "phone" and value.isdigit()
            if kind and (
                is_tagged
                or value[0] == "+"
                or not (is_asked_for or references.is_labelled(text, start))
            ):
                yield start, end, kind

    def _customers(self, text: str) -> Iterator[Find]:
        matches = _HANDLE.finditer(text)
        return ((*m.span(), "username") for m in matches if self.shop.has_customer(m[0]))


def _postal_codes(text: str) -> Iterator[Find]:
    """`Lyon (69001)`. After any other word, the tagger is right to take it for an item's id."""
    for match in _BRACKETED.finditer(text):
        word = text[max(0, match.start() - 30) : match.start()].rpartition(" ")[2]
        if "towns" in lists().get(fold(word), ()):
            yield *match.span(1), "postal_code"


def is_doubtful(signals: int, context: Context) -> bool:
    """Whether a text is worth the tagger's time."""
    telling = _TELLING if context.role != "assistant" else TOPICS["secret"]
    return bool(signals & (DOUBT | telling) or (context.asked | context.recent) & _ASKED)


def claim_forms(text: Text) -> None:
    """Claim what is a detail, or is to be kept, whatever stands around it."""
    if _MAY_HAVE_FORM.search(text.rest):
        text.claim(patterns.emails(text.rest))
        if "(" in text.rest or "[" in text.rest:
            text.claim(patterns.spelled_emails(text.rest))
    if "/" in text.rest or "www." in text.rest:
        text.claim(links.links(text.rest))
    if _MAY_BE_IP.search(text.rest):
        text.claim(patterns.ip_addresses(text.rest))
    if _MAY_BE_IBAN.search(text.rest):
        text.claim(patterns.ibans(text.rest))
