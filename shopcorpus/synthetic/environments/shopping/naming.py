"""Finds a catalog's products in free text, by title or id, without going through the catalog."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from shopcorpus.schemas.catalog import Product, Variant
from shopcorpus.shop.catalog import Catalog

_PLAIN = str.maketrans({"’": "'", "‘": "'", "İ": "I", "\xa0": " ", "*": None, "™": None, "®": None})
_WORD = re.compile(r"[a-z0-9]+|[^\sa-z0-9]")
_ID = re.compile(r"(?<![\w$€£¥./-])\w(?:[\w./:+-]*\w)?", re.ASCII)
_ID_LABEL = re.compile(r"(?:(?<![a-z])id:? |编号[:：]? ?)$", re.IGNORECASE)
_MONEY = re.compile(r"[$€£¥] ?\d[\d,]*(?:\.\d+)?|\d[\d,]*(?:\.\d+)? ?(?:[A-Z]{3}\b|元)")
_WORDS = tomllib.loads(Path(__file__).with_name("words.toml").read_text(encoding="utf-8"))
SAYS = {key: re.compile(words, re.IGNORECASE | re.VERBOSE) for key, words in _WORDS.items()}
_DETAILS = re.compile(rf" ?\(|[,:，]? ?(?:- )?(?:id |{_MONEY.pattern})|$")
_EVERYDAY = ("yes", "no", "none")


def plain(text: str) -> str:
    """Without emphasis and trademark signs, and as long in lower case as it is now."""
    return re.sub(" +", " ", text.translate(_PLAIN))


class Name(NamedTuple):
    start: int
    end: int
    product_ids: Sequence[str]
    """Several if they share a title."""
    variant_id: str = ""
    is_id: bool = False


class Titles:
    def __init__(self, catalog: Catalog) -> None:
        self._ids = defaultdict[str, list[str]](list)
        self._lengths = defaultdict[str, set[int]](set)
        """Of the titles that begin with each word."""
        for product in catalog.scan():
            title = plain(product.title).strip().lower()
            if first := _WORD.match(title):
                self._ids[title].append(product.source_id)
                self._lengths[first[0]].add(len(title))

    def ids(self, title: str) -> Sequence[str]:
        return self._ids.get(plain(title).strip().lower(), ())

    def find(self, text: str) -> Iterator[Name]:
        """The longest at each place, so that "Tea Kettle Stand" is not also "Tea Kettle"."""
        lower, done = text.lower(), 0
        for word in _WORD.finditer(lower):
            start = word.start()
            if start >= done and word[0] in self._lengths:
                for end in sorted((start + n for n in self._lengths[word[0]]), reverse=True):
                    if (ids := self._ids.get(lower[start:end])) and _ends(lower, end):
                        done = min(end, len(text))
                        yield Name(start, done, ids)
                        break


_TITLES = WeakKeyDictionary[Catalog, Titles]()


def titles_of(catalog: Catalog) -> Titles:
    if catalog not in _TITLES:
        _TITLES[catalog] = Titles(catalog)
    return _TITLES[catalog]


def names(catalog: Catalog, text: str, expected: Collection[str]) -> list[Name]:
    """In order. A one-word title in lower case is an ordinary word, unless it is `expected`."""
    ids = list(_ids(catalog, text))
    titles = [name for name in titles_of(catalog).find(text) if _is_title(text, name, expected)]
    found: list[Name] = []
    for name in sorted([*titles, *ids], key=lambda name: (name.start, -name.end)):
        if not found or (
            name.start >= found[-1].end and not _is_option(catalog, text, found[-1], name)
        ):
            found.append(name)
    return found


def _is_title(text: str, name: Name, expected: Collection[str]) -> bool:
    word = text[name.start : name.end]
    if SAYS["common_word"].fullmatch(word):
        opens = not text[: name.start].strip("0123456789.)、-•| ")
        return opens and bool(_DETAILS.match(text, name.end))
    return not re.fullmatch("[a-z]+", word) or word in expected


def _is_option(catalog: Catalog, text: str, last: Name, name: Name) -> bool:
    """As in "Candle (Rose)", in a shop that also sells a "Rose"."""
    between = text[last.end : name.start]
    if not between.lstrip().startswith("(") or ")" in between:
        return False
    word = text[name.start : name.end]
    variants = (v for id_ in last.product_ids for v in catalog.products[id_].variants)
    return any(word in value for variant in variants for value in variant.options.values())


def _ids(catalog: Catalog, text: str) -> Iterator[Name]:
    for match in _ID.finditer(_MONEY.sub(lambda money: " " * len(money[0]), text)):
        word = match[0]
        if word not in catalog.products and word not in catalog.variants:
            continue
        # Such an id could be a size, a count or a word.
        doubtful = word.isalpha() or (word.isdigit() and len(word) < 5)
        before = text[: match.start()][-6:]
        if doubtful and not (_ID_LABEL.search(before) or (before[-1:] == "#" and len(word) > 2)):
            continue
        if word in catalog.products:
            yield Name(*match.span(), [word], is_id=True)
        else:
            yield Name(*match.span(), [catalog.variants[word][0].source_id], word, is_id=True)


def _ends(text: str, end: int) -> bool:
    pair = text[end - 1 : end + 1]
    return len(pair) < 2 or not (pair.isascii() and pair.isalnum())


def described(product: Product, text: str) -> tuple[int, list[Variant]]:
    """The variants that agree best with the text's options and price, and on how many points."""
    prices = {_digits(money) for money in _MONEY.findall(text)}
    text = _MONEY.sub(" ", text)
    options = {option for variant in product.variants for option in variant.options.items()}
    stated = set()
    # Longest first, so that "navy blue" is not also "blue".
    for term in sorted({_term(*option) for option in options}, key=lambda t: (-len(t), t)):
        if (rest := _without(text, term)) != text:
            stated.add(term)
            text = rest
    terms = {option: term for option in options if (term := _term(*option)) in stated}
    agreement = [
        (len({terms[o] for o in v.options.items() if o in terms}), v.price_minor in prices)
        for v in product.variants
    ]
    best = max(agreement)
    return sum(best), [v for v, a in zip(product.variants, agreement, strict=True) if a == best]


def spell(variant: Variant) -> str:
    return " / ".join(_term(*option) for option in variant.options.items())


def has_price(text: str) -> bool:
    return bool(_MONEY.search(text))


def _digits(money: str) -> int:
    return int(re.sub(r"\D", "", money))


def _term(name: str, value: str) -> str:
    return f"{name}: {value}" if value.lower() in _EVERYDAY else value


def _without(text: str, term: str) -> str:
    """Case counts in a single letter: the size M is not the end of "I'm"."""
    term = plain(term)
    within, sought = (text, term) if len(term) == 1 else (text.lower(), term.lower())
    start = within.find(sought) if term else -1
    while start >= 0:
        end = start + len(term)
        if (not start or _ends(within, start)) and _ends(within, end):
            text = text[:start] + " " * len(term) + text[end:]
        start = within.find(sought, end)
    return text
