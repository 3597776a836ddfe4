"""Finds the details in the texts of one dialogue, using what each text shows about the others."""

import re
from collections.abc import Iterator

from shopcorpus.ingest.privacy import chinese, handles, patterns
from shopcorpus.ingest.privacy.addresses import addresses
from shopcorpus.ingest.privacy.fields import KEY, SOME_NAME
from shopcorpus.ingest.privacy.known import Known
from shopcorpus.ingest.privacy.names import is_whole_name, names
from shopcorpus.ingest.privacy.shop import Shop
from shopcorpus.ingest.privacy.text import (
    ANY_LABEL,
    CHINESE,
    DIGIT,
    HANDLE,
    KEEP,
    LABELS,
    NAMELIKE,
    NUMBER,
    STREET,
    SYMBOL,
    Find,
    Text,
)

_NAME, _USERNAME, _ADDRESS = LABELS["name"], LABELS["username"], LABELS["address"]
_SECRET = LABELS["secret"]
_WORTH_A_LOOK = DIGIT | SYMBOL | HANDLE | NAMELIKE | CHINESE | _USERNAME | _SECRET
_ASKS_OTHER_NAME = re.compile(r"(?i)(?:my|product|item|brand|user|street) name|name of")
_ASKS_WHO = re.compile(r"(?i)\bwhom? (?:am i|do i have)")
_LETTER_THEN_DIGIT = re.compile(r"[A-Za-z][ -]?\d")
# How many of the customer's messages a question stays open for.
_PATIENCE = 4


class Finder:
    """Reads texts in the order in which they were written. Make one for each dialogue."""

    def __init__(self, shop: Shop, keep: re.Pattern[str] | None) -> None:
        self._shop = shop
        self._keep = keep
        self._asked = 0
        self._answers = 0
        self.texts: list[Text] = []
        self.known = Known()

    def message(self, content: str, role: str) -> Text:
        """Examine free text. Any other `role` than the two speakers' is neither asked nor asks."""
        text = Text(content)
        self.texts.append(text)
        signals, asked = text.signals, 0
        if role == "user":
            self._answers += 1
            asked = self._asked if self._answers <= _PATIENCE else 0
        if self._keep:
            text.claim((*match.span(), KEEP) for match in self._keep.finditer(content))
        if signals & _WORTH_A_LOOK or asked & (_NAME | _USERNAME) or " dot " in content:
            self._examine(text, asked, role)
        if role == "assistant" and (signals & ANY_LABEL or "ho" in content):
            self._note_question(content, signals & ANY_LABEL)
        return text

    def field(self, value: str, kind: str) -> Text:
        """Examine a value whose key or column says what kind it is."""
        if kind == SOME_NAME:
            kind = "name" if is_whole_name(value, self._shop) else ""
        elif kind == "customer_id":
            kind = id_kind(value) or KEEP
        if kind in ("", KEY, "people") or ("@" in value and kind != "email") or len(value) > 200:
            return self.message(value, kind)
        text = Text(value)
        self.texts.append(text)
        if kind in ("phone", "postal_code", "card") and not text.signals & DIGIT:
            kind = KEEP
        if self._keep and self._keep.fullmatch(value.strip()):
            kind = KEEP
        if kind == "address":
            self._examine_address(text)
        elif value:
            text.claim([(0, len(value), kind)])
        return text

    def spread(self) -> None:
        """Claim every other mention of what has been found. Call this last."""
        self.known.spread(self.texts)

    def _examine_address(self, text: Text) -> None:
        # A field may hold a whole address, whose town is kept as it is in free text.
        if "," in text.rest and not text.signals & CHINESE:
            text.claim(f for f in addresses(text.rest, True, self._shop) if f[2] != "address")
        text.claim([(*match.span(), "address") for match in re.finditer("[^\0]+", text.rest)])

    def _note_question(self, content: str, labels: int) -> None:
        if labels & _NAME and content.count("name") == 1 and _ASKS_OTHER_NAME.search(content):
            labels &= ~_NAME
        elif not labels and "ho" in content and _ASKS_WHO.search(content):
            labels = _NAME
        if labels:
            self._asked = labels if self._answers else self._asked | labels
            self._answers = 0

    def _examine(self, text: Text, asked: int, role: str) -> None:
        """From the most certain forms to the least, since the first claim wins."""
        signals = text.signals
        if signals & SYMBOL:
            text.claim(patterns.emails(text.rest))
            if "@" in text.rest:
                text.claim(handles.mentions(text.rest, role == "user"))
            if text.rest.count(":") > 1:
                text.claim(patterns.ipv6_addresses(text.rest))
        if "dot" in text.rest:
            text.claim(patterns.spelled_emails(text.rest))
        if signals & _SECRET:
            text.claim(handles.secrets(text.rest))
        if signals & DIGIT:
            self._examine_numbers(text, asked)
        self._examine_handles(text, asked)
        if role != KEY:
            self._examine_names(text, asked)

    def _examine_numbers(self, text: Text, asked: int) -> None:
        signals = text.signals
        expected = signals | asked
        if not text.rest.isdigit():
            if signals & CHINESE:
                text.claim(chinese.addresses(text.rest))
            if _LETTER_THEN_DIGIT.search(text.rest):
                text.claim(patterns.codes(text.rest, expected))
            if signals & STREET or expected & _ADDRESS:
                text.claim(addresses(text.rest, bool(expected & _ADDRESS), self._shop))
        if signals & NUMBER:
            finds = patterns.numbers(text.rest, asked, labelled=bool(signals & ANY_LABEL))
            text.claim(self._explained(finds, text.rest))

    def _explained(self, finds: Iterator[Find], text: str) -> Iterator[Find]:
        for start, end, kind in finds:
            if kind != "number":
                yield start, end, kind
            elif self._shop.has_phone(text[start:end]) or self.known.has_phone(text[start:end]):
                yield start, end, "phone"

    def _examine_handles(self, text: Text, asked: int) -> None:
        if text.signals & _USERNAME:
            text.claim(handles.stated_handles(text.rest))
        if asked & _USERNAME:
            text.claim(handles.answered_handles(text.rest))
        if text.signals & HANDLE:
            text.claim(handles.evident_handles(text.rest, self._shop))

    def _examine_names(self, text: Text, asked: int) -> None:
        signals = text.signals
        if signals & CHINESE:
            text.claim(chinese.streets(text.rest))
            text.claim(chinese.names(text.rest, bool(asked & _NAME)))
        if (signals & NAMELIKE or asked & _NAME) and text.rest.strip("\0"):
            text.claim(names(text.rest, bool(asked & _NAME), self._shop))
        if asked & _NAME and any(kind == "name" for *_, kind in text.finds):
            self._asked &= ~_NAME


def id_kind(identifier: str) -> str:
    """The kind of detail that a customer id is, or nothing for an opaque one."""
    if "@" in identifier:
        return "email"
    if any(find == (0, len(identifier), "phone") for find in patterns.numbers(identifier)):
        return "phone"
    return "username" if handles.names_someone(identifier) else ""
