"""Who is being erased, and how a text is known to be about them."""

import re
from collections.abc import Iterable
from functools import cached_property

from shopcorpus.ingest.mentions import addresses_in
from shopcorpus.privacy.stand_ins import StandIns
from shopcorpus.schemas.row import Record

CUSTOMER_FIELD = "(?:customer|user|requester|author|contact|buyer|client|sender)"


class Subject(Record, kw_only=True, frozen=True):
    """Details are stand-ins, as in the warehouse."""

    ids: frozenset[str]
    """Their accounts, and the id as it was given."""
    details: frozenset[str]
    """E-mail addresses, phones, user names, streets and order numbers that are theirs alone."""
    words: frozenset[str]
    """Their full name and their sentences, unless someone else's rows have these too."""
    rows: frozenset[str]
    """The ids of their stored dialogues, accounts, orders and parcels."""
    keys: frozenset[str]
    """What recognises them in an export."""
    owners: frozenset[str]
    """What caches and pins know them by: their ids, and those of their dialogues as a guest."""
    bystanders: frozenset[str]
    """Other customers, who lose a dialogue that gives one of the details."""
    anchors: frozenset[tuple[str, int, str]]
    """A file's name, a line, and the export's id for what of theirs starts there."""
    media: frozenset[str]
    folders: frozenset[str] = frozenset()
    """Those that served chats of theirs had for their files, relative to the workspace."""
    shared: int
    """How many details stay, because another customer has them too."""


def is_distinctive(value: str) -> bool:
    """Whether finding it in a text means something. A short number or a plain word does not."""
    digits = sum(map(str.isdigit, value))
    mixed = digits and any(map(str.isalpha, value)) and len(value) >= 5
    return bool("@" in value or digits >= 9 or mixed)


def whole(values: Iterable[str]) -> str:
    """A pattern, for Python and for Polars, that does not take `c-17` for a part of `c-171`."""
    either = "|".join(map(re.escape, sorted(values))) or r"[^\s\S]"
    return rf"(?i)(?:^|[^0-9A-Za-z]|\\[nrt])(?:{either})(?:$|[^0-9A-Za-z_-])"


class Marks:
    """Finds the subject in a text, whether that has been redacted or not."""

    def __init__(self, subject: Subject, key: bytes) -> None:
        self.subject = subject
        self.names = subject.details | set(filter(is_distinctive, subject.ids))
        self._stand_ins = StandIns(key)
        self._lower = [name.lower() for name in self.names]
        self._words = [words.lower() for words in subject.words]

    @cached_property
    def pattern(self) -> str:
        """Their details, and their ids: a short one only as the value of a customer's field."""
        ids = "|".join(map(re.escape, sorted(self.subject.ids)))
        field = rf'{CUSTOMER_FIELD}[a-z_ ]{{0,8}}\\?"? ?[:=] ?\\?"?(?:{ids})(?:$|[\\",}}\]])'
        return f"{whole(self.names)}|{field}"

    def named_in(self, text: str) -> bool:
        lower = text.lower()
        if any(name in lower for name in self._lower) and re.search(whole(self.names), text):
            return True
        return self.has_address(text)

    def has_address(self, text: str) -> bool:
        """Whether it has an e-mail address whose stand-in is theirs."""
        found = addresses_in(text)
        found |= {self._stand_ins.of("email", address).lower() for address in found}
        return not found.isdisjoint(self._lower)

    def quoted_in(self, text: str) -> bool:
        lower = text.lower()
        return any(words in lower for words in self._words)

    def found_in(self, text: str) -> bool:
        return self.named_in(text) or self.quoted_in(text)
