"""Runs the finders that a text's signals call for, in order of certainty."""

import re
from collections.abc import Sequence

from shopcorpus.ingest.privacy import chinese, handles, patterns
from shopcorpus.ingest.privacy.addresses import addresses, town_codes
from shopcorpus.ingest.privacy.fields import KEY, SOME_NAME
from shopcorpus.ingest.privacy.names import is_whole_name, names
from shopcorpus.ingest.privacy.shop import Shop
from shopcorpus.ingest.privacy.text import (
    ANY_LABEL,
    CHINESE,
    CODE,
    CUE,
    DIGIT,
    HANDLE,
    HOUSE,
    KEEP,
    LABELS,
    MASK,
    MAYBE_NAME,
    MIXED,
    NAMELIKE,
    NUMBER,
    STREET,
    SYMBOL,
    Text,
)

_NAME, _USERNAME, _ADDRESS = LABELS["name"], LABELS["username"], LABELS["address"]
_SECRET = LABELS["secret"]
_POSTAL = _ADDRESS | LABELS["postal_code"]
_CODES = CODE | LABELS["national_id"]
_HANDLES = HANDLE | _USERNAME
_WORTH_A_LOOK = DIGIT | SYMBOL | NAMELIKE | MAYBE_NAME | CHINESE | _HANDLES | _SECRET | _NAME
_STATES_NAME = re.compile(r"(?i)name(?: is|['’]s|:| was| to)")
_INTERNATIONAL = re.compile(r"\+\d{8}")
_LONG_PART = re.compile("[^-:/| ]{7,}")
_UNCLAIMED = re.compile("[^\0]+")
_NUMERIC = ("phone", "postal_code", "card")
_MAX_FIELD = 200
_MAX_REMEMBERED = 50_000


class Rules:
    """Finds the details in one text, given what it was written in answer to."""

    def __init__(self, shop: Shop, keep: Sequence[str]) -> None:
        self._shop = shop
        kept = "|".join(map(re.escape, sorted(filter(None, keep), key=len, reverse=True)))
        # Keeping `help@shop.com` must not shield half of `selfhelp@shop.com`.
        edged = rf"(?<![A-Za-z0-9_])(?<![A-Za-z0-9][.+-])(?:{kept})(?![A-Za-z0-9_@]|\.\w+@)"
        self._keep = re.compile(edged, re.IGNORECASE) if kept else None
        self._seen: dict[tuple[str, str, int], Text] = {}

    def keeps(self, value: str) -> bool:
        return bool(self._keep and self._keep.fullmatch(value.strip()))

    def message(self, content: str, role: str, asked: int) -> Text:
        """Examine free text. `asked` holds the labels of the question that it answers."""
        # Greetings, canned replies and tool results repeat a great deal.
        seen = self._seen.get(key := (content, role, asked))
        if seen:
            return Text(content, seen.rest, seen.signals, seen.finds)
        text = Text.of(content)
        if self._keep:
            text.claim((*match.span(), KEEP) for match in self._keep.finditer(content))
        if text.signals & _WORTH_A_LOOK or asked & (_NAME | _USERNAME):
            self._examine(text, asked, role)
        if len(content) <= _MAX_FIELD:
            if len(self._seen) >= _MAX_REMEMBERED:
                self._seen.clear()
            self._seen[key] = Text(content, text.rest, text.signals, text.finds)
        return text

    def field(self, value: str, kind: str) -> Text:
        """Examine a value whose key or column says what kind it is."""
        if kind == SOME_NAME:
            kind = "name" if is_whole_name(value[:_MAX_FIELD], self._shop) else ""
        elif kind == "customer_id":
            kind = id_kind(value) or KEEP
        # Help desks put an e-mail address or a phone where they have no name.
        mislabelled = ("@" in value and kind != "email") or (kind == "name" and value[:1] in "+(")
        if kind in ("", KEY, "people") or mislabelled or len(value) > _MAX_FIELD:
            return self.message(value, kind, 0)
        text = Text(value, value.replace(MASK, " "))
        if kind == "name" and not any(map(str.isalpha, value)):
            return self.message(value, kind, 0)
        if self.keeps(value) or (kind in _NUMERIC and not any(map(str.isdigit, value))):
            kind = KEEP
        if kind == "address" and "," in value:
            # It may be a whole address, whose town is kept as it is in free text.
            text.claim(f for f in addresses(text.rest, True, self._shop) if f[2] != "address")
            text.claim([(*match.span(), kind) for match in _UNCLAIMED.finditer(text.rest)])
        elif value.strip():
            text.claim([(0, len(value), kind)])
        return text

    def _examine(self, text: Text, asked: int, role: str) -> None:
        """From the most certain forms to the least, since the first claim wins."""
        signals = text.signals
        if signals & SYMBOL:
            self._examine_symbols(text, role)
        if signals & _SECRET:
            text.claim(handles.secrets(text.rest))
        if signals & DIGIT:
            self._examine_numbers(text, asked)
            signals = text.signals
        if signals & _HANDLES or asked & _USERNAME:
            self._examine_handles(text, asked)
        if signals & CHINESE and role != KEY:
            text.claim(chinese.streets(text.rest))
            text.claim(chinese.names(text.rest, bool(asked & _NAME)))
        if role != KEY and (
            signals & NAMELIKE
            or (signals & MAYBE_NAME and signals & CUE)
            or (asked & _NAME and text.rest.strip(MASK))
            or (signals & _NAME and _STATES_NAME.search(text.rest))
        ):
            text.claim(names(text.rest, bool(asked & _NAME), self._shop))

    def _examine_symbols(self, text: Text, role: str) -> None:
        text.claim(patterns.emails(text.rest))
        if "@" in text.rest:
            text.claim(handles.mentions(text.rest, role == "user"))
        if "dot" in text.rest:
            text.claim(patterns.spelled_emails(text.rest))
        if text.rest.count(":") > 1:
            text.claim(patterns.ipv6_addresses(text.rest))

    def _examine_numbers(self, text: Text, asked: int) -> None:
        signals = text.signals
        expected = signals | asked
        if not text.rest.isdigit():
            if signals & CHINESE:
                text.claim(chinese.addresses(text.rest))
            if expected & _CODES or (signals & MIXED and expected & _POSTAL):
                text.claim(patterns.codes(text.rest, expected))
            if signals & HOUSE and expected & (STREET | _ADDRESS):
                self._examine_addresses(text, bool(expected & _ADDRESS))
        if text.signals & NUMBER:
            text.claim(town_codes(text.rest))
            rest = text.rest
            text.claim(
                (start, end, "phone" if kind == "number" else kind)
                for start, end, kind in patterns.numbers(rest, asked, bool(signals & ANY_LABEL))
                if kind != "number" or self._shop.has_phone(rest[start:end])
            )

    def _examine_addresses(self, text: Text, expected: bool) -> None:
        if finds := list(addresses(text.rest, expected, self._shop)):
            text.claim(finds)
            text.look_again()
            if text.signals & MIXED:
                text.claim(patterns.codes(text.rest, _ADDRESS))

    def _examine_handles(self, text: Text, asked: int) -> None:
        if text.signals & _USERNAME:
            text.claim(handles.stated_handles(text.rest))
        if asked & _USERNAME and text.rest.strip(MASK):
            text.claim(handles.answered_handles(text.rest))
        if text.signals & HANDLE and text.rest.strip(MASK):
            text.claim(handles.evident_handles(text.rest, self._shop))


def id_kind(identifier: str) -> str:
    """The kind of detail that a customer id is, or nothing for an opaque one."""
    if "@" in identifier:
        return "email"
    if not identifier[:1].isalpha() and (0, len(identifier), "phone") in patterns.numbers(
        identifier
    ):
        return "phone"
    return "username" if handles.names_someone(identifier) else ""


def holds_detail(identifier: str) -> bool:
    """Whether a dialogue's id shows an e-mail address, an international phone or a name."""
    if "@" in identifier or _INTERNATIONAL.search(identifier):
        return True
    # Short runs of letters, as in `sim_12` or in a UUID, are names only by chance.
    parts = _LONG_PART.findall(identifier[:_MAX_FIELD])
    return any(sum(map(str.isalpha, part)) > 6 and handles.spells_name(part) for part in parts)
