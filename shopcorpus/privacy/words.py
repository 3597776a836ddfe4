"""What libraries and our own lists know of a word by itself. Words are given in lower case."""

import gzip
import math
import pkgutil
import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib import import_module, resources

import msgspec

HAN = "\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U0002ffff"
KANA = "\u3041-\u309f\u30a1-\u30fa\u30fc-\u30ff\uff66-\uff9f"
CJK = HAN + KANA

WORDS: dict[str, dict[str, frozenset[str]]] = {
    section: {
        name: frozenset(entry.replace("_", " ") for entry in text.split())
        for name, text in lists.items()
    }
    for section, lists in tomllib.loads(
        resources.files(__package__).joinpath("words.toml").read_text("utf-8")
    ).items()
}

_DICTIONARIES = ("en", "de", "es", "fr", "pt")
_WELL_KNOWN = 3.8


def any_of(words: frozenset[str]) -> str:
    """A regular expression for one of `words`, the longest first."""
    return "(?:" + "|".join(sorted(words, key=lambda word: (-len(word), word))) + ")"


def fold(word: str) -> str:
    """Without case or accents, since `Müller` is also typed `muller`."""
    if word.isascii():
        return word.lower().replace("'", "")
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKD", word.casefold())))


def zipf(word: str, language: str, rare: bool = False) -> float:
    """How common a word is: 3 is once in a million words, and 6 once in a thousand.

    Under 3 it is 0, unless `rare` asks for the full list, which is ten times as slow to load.
    """
    share = _frequencies(language, rare).get(word.casefold())
    return math.log10(share) + 9 if share else 0.0


def has_frequencies(language: str) -> bool:
    return bool(_frequencies(language, False))


@cache
def _frequencies(language: str, rare: bool) -> dict[str, float]:
    import wordfreq

    size = "best" if rare else "small"
    known = language in wordfreq.available_languages(size)
    return wordfreq.get_frequency_dict(language, size) if known else {}


@cache
def dictionary(language: str) -> dict[str, int]:
    """pyspellchecker's words with their counts. Unlike wordfreq's, few of them are names."""
    if language not in _DICTIONARIES:
        return {}
    packed = resources.files("spellchecker").joinpath(f"resources/{language}.json.gz").read_bytes()
    return msgspec.json.decode(gzip.decompress(packed), type=dict[str, int])


def is_typo(word: str, language: str) -> bool:
    """About one slip of the finger from a well-known word."""
    return len(word) < 20 and not _near_words(language).isdisjoint(_shortened(word))


@cache
def _near_words(language: str) -> set[str]:
    least = 10 ** (_WELL_KNOWN - 9)
    known = (word for word, share in _frequencies(language, False).items() if share > least)
    return {near for word in known if word not in names() for near in _shortened(word)}


def _shortened(word: str) -> list[str]:
    return [word[:i] + word[i + 1 :] for i in range(len(word) + 1)]


@cache
def names() -> dict[str, set[str]]:
    """Faker's names, each with where it is listed: `first de`, `last es`, `female fr`."""
    found: dict[str, set[str]] = defaultdict(set)
    for language, attribute, words in _from_faker():
        sort = "female" if "first_names_female" in attribute else "last"
        sort = "first" if "first" in attribute and sort == "last" else sort
        where = f"{sort} {language}"
        for word in words:
            found[word].add(where)
            if not word.isascii() and word[0] < "\u0250":
                found[fold(word)].add(where)
    return dict(found)


@cache
def lists() -> dict[str, tuple[str, ...]]:
    """Folded words, each with the files in `lists/` that have it."""
    found: dict[str, list[str]] = defaultdict(list)
    for name in ("word_names", "first_names", "brands", "last_names", "towns", "goods"):
        # A phrase vouches for its words, unless they are people's names too.
        words = {
            word
            for entry in listed(name)
            for word in entry.split()
            if word == entry or (word not in names() and zipf(word, "en") < 4.5 and len(word) > 3)
        }
        for word in {fold(word) for word in words}:
            found[word].append(name)
    return {word: tuple(where) for word, where in found.items()}


@cache
def listed(name: str) -> frozenset[str]:
    """The entries of a file in `lists/`."""
    text = resources.files(__package__).joinpath(f"lists/{name}.txt").read_text("utf-8")
    return frozenset(entry.replace("_", " ") for entry in text.partition("\n")[2].split())


def _from_faker() -> Iterator[tuple[str, str, list[str]]]:
    package = import_module("faker.providers.person")
    for module in pkgutil.iter_modules(package.__path__):
        provider = import_module(f"{package.__name__}.{module.name}").Provider
        for attribute, entries in vars(provider).items():
            if "_names" in attribute and isinstance(entries, tuple | list | dict | set):
                text = " ".join(entry for entry in entries if isinstance(entry, str))
                yield module.name.partition("_")[0], attribute, text.lower().split()
