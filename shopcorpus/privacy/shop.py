"""What the warehouse already knows: the catalog's words, which stay, and its customers."""

import re
from collections.abc import Iterable, Sequence
from copy import copy
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shopcorpus.privacy.stand_ins import LANGUAGES, StandIns, language_of_stand_in
from shopcorpus.privacy.words import fold, listed
from shopcorpus.schemas.catalog import Product
from shopcorpus.schemas.orders import Customer
from shopcorpus.warehouse.snapshot import Snapshot

_SEPARATORS = r"[^\pL\pN'-]+"
_WORD = re.compile(r"(?:[^\W_]|['-])+")
_PHONE_TAIL = 9


class Shop:
    """Each table is read at its first use. Words are given in lower case.

    Stored customers hold only stand-ins, so a value is a customer's if its stand-in is stored.
    """

    def __init__(self, stored: Snapshot, stand_ins: StandIns) -> None:
        self._stored = stored
        self._stand_ins = stand_ins
        self._has_products = stored.count(Product) > 0
        self.has_customers = stored.count(Customer) > 0

    def using(self, stand_ins: StandIns) -> "Shop":
        """The same tables, read once, while the values that are looked up stay in `stand_ins`."""
        if self._has_products:
            _ = self._catalog
        if self.has_customers:
            _ = self._names, self._phones, self._full_names
        twin = copy(self)
        twin._stand_ins = stand_ins
        return twin

    def has_pair(self, first: str, second: str) -> bool:
        """Whether two words follow each other in some product's title or brand."""
        if not self._has_products:
            return False
        words, pairs = self._catalog
        if first not in words or second not in words:
            return False
        pair = words[first] * len(words) + words[second]
        index = pairs.searchsorted(pair)
        return bool(index < len(pairs) and pairs[index] == pair)

    def sells(self, words: Sequence[str]) -> bool:
        """Whether the words are a stretch of a title or a brand."""
        if not self._has_products:
            return False
        if len(words) == 1:
            return words[0] in self._catalog[0]
        return all(self.has_pair(*pair) for pair in pairwise(words))

    def is_product(self, text: str, start: int, end: int) -> bool:
        """Whether what looks like a name is part of a title or a brand.

        One word is only if the word beside it goes with it, or a lamp called Nora would shield all.
        """
        words = _WORD.findall(text[start:end].lower())
        if len(words) > 1:
            return " ".join(map(fold, words)) in listed("person_brands") or self.sells(words)
        before = _WORD.findall(text[max(0, start - 30) : start].lower())[-1:]
        after = _WORD.findall(text[end : end + 30].lower())[:1]
        return any(
            f"{first} {second}" in listed("person_brands") or self.has_pair(first, second)
            for first, second in pairwise([*before, *words, *after])
        )

    def language_of(self, stored_id: str | None, names: Iterable[str], spoken: str) -> str:
        """That of a dialogue's stand-ins. They must agree with its customer's record."""
        if not self.has_customers:
            return spoken
        if name := self._names.get(stored_id or ""):
            return language_of_stand_in(name)
        for name in names:
            for language in (spoken, *LANGUAGES):
                if self._stand_ins.of("name", name, language).lower() in self._full_names:
                    return language
        return spoken

    def stand_in_word(self, word: str, language: str) -> str:
        return self._stand_ins.word(word, language)

    def has_id(self, identifier: str) -> bool:
        """Whether a customer's id is stored as it is, because it names no one."""
        return self.has_customers and identifier in self._names

    def has_customer(self, identifier: str) -> bool:
        return self.has_customers and self._stand_ins.of("username", identifier) in self._names

    def has_phone(self, number: str) -> bool:
        if not self.has_customers:
            return False
        return _phone_tail(self._stand_ins.of("phone", number)) in self._phones

    def name_of(self, stored_id: str) -> str:
        """The stand-in for a customer's name, or nothing."""
        return self._names.get(stored_id, "") if self.has_customers else ""

    @cached_property
    def _catalog(self) -> tuple[dict[str, int], NDArray[np.int64]]:
        """Numbered words, and pairs of them as sorted integers: strings would take gigabytes."""
        table = self._stored.columns(Product, ["title", "brand"])
        titles = pa.chunked_array([*table["title"].chunks, pc.unique(table["brand"])])
        split = pc.split_pattern_regex(pc.utf8_lower(titles), _SEPARATORS)
        encoded = pc.list_flatten(split).dictionary_encode().combine_chunks()
        numbers = encoded.indices.to_numpy().astype(np.int64)
        owners = pc.list_parent_indices(split).to_numpy()
        pairs = numbers[:-1] * len(encoded.dictionary) + numbers[1:]
        words = {word: number for number, word in enumerate(encoded.dictionary.to_pylist())}
        return words, np.sort(pairs[owners[:-1] == owners[1:]])

    @cached_property
    def _names(self) -> dict[str, str]:
        table = self._stored.columns(Customer, ["source_id", "name"])
        return dict(zip(table["source_id"].to_pylist(), table["name"].to_pylist(), strict=True))

    @cached_property
    def _full_names(self) -> set[str]:
        return {name.lower() for name in self._names.values() if " " in name or not name.isascii()}

    @cached_property
    def _phones(self) -> set[str]:
        phones = self._stored.columns(Customer, ["phone"])["phone"].to_pylist()
        return {_phone_tail(phone) for phone in phones if phone}


def _phone_tail(phone: str) -> str:
    return re.sub(r"\D", "", phone)[-_PHONE_TAIL:]
