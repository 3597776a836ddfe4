"""What is known of a word by itself: whether it is a name, an ordinary word, both or neither."""

import gzip
import pkgutil
import tomllib
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module, resources
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import msgspec

K = TypeVar("K")
V = TypeVar("V")

HAN = "\u3400-\u9fff"

# Counts in pyspellchecker's English list, which has few for proper nouns.
_EVERYDAY = 40_000
_SURELY_A_WORD = 15_000
_WELL_KNOWN = 2_000
_ATTESTED = 60

_ENGLISH_LOCALES = ("en", "en_US", "en_GB", "en_IE", "en_NZ")


class Memo(dict[K, V]):
    """A bounded cache of a function. A hit is a plain look-up, half the cost of `lru_cache`."""

    def __init__(self, function: Callable[[K], V], size: int = 200_000) -> None:
        self._function = function
        self._size = size
        _MEMOS[id(self)] = self

    def __missing__(self, key: K) -> V:
        value = self._function(key)
        if len(self) >= self._size:
            self.clear()
        if not isinstance(key, (str, bytes)) or len(key) <= 80:
            self[key] = value
        return value


_MEMOS: WeakValueDictionary[int, Memo[Any, Any]] = WeakValueDictionary()


def forget() -> None:
    """Empty every `Memo` in this process."""
    for reference in _MEMOS.valuerefs():
        if memo := reference():
            memo.clear()


def _entries(text: str) -> frozenset[str]:
    return frozenset(entry.replace("_", " ") for entry in text.split())


WORDS: dict[str, dict[str, frozenset[str]]] = {
    section: {name: _entries(text) for name, text in lists.items()}
    for section, lists in tomllib.loads(
        resources.files(__package__).joinpath("words.toml").read_text("utf-8")
    ).items()
}


def any_of(words: frozenset[str]) -> str:
    """A regular expression for one of `words`, the longest first."""
    return "(?:" + "|".join(sorted(words, key=lambda word: (-len(word), word))) + ")"


class Lexicon:
    """Faker's names from every locale, against English word counts. Words are in lower case."""

    def __init__(self) -> None:
        packed = resources.files("spellchecker").joinpath("resources/en.json.gz").read_bytes()
        self.counts = msgspec.json.decode(gzip.decompress(packed), type=dict[str, int])
        self.given: set[str] = set()
        self.names: set[str] = set()
        self.english_names: set[str] = set()
        self._common_given: set[str] = set()
        for locale, attribute, words in _faker_names():
            self.names.update(words)
            if "first" in attribute:
                self.given.update(words)
            if locale in _ENGLISH_LOCALES:
                self.english_names.update(words)
                # The locale `en` lists thousands of rare names, such as Patience.
                if "first" in attribute and locale != "en":
                    self._common_given.update(words)
        self.places = WORDS["english"]["places"] | _faker_places()
        known = [word for word, count in self.counts.items() if count > _WELL_KNOWN]
        self._near_words = {near for word in known for near in _shortened(word)}

    def is_everyday(self, word: str) -> bool:
        return self.counts.get(word, 0) > _EVERYDAY

    def is_rare(self, word: str) -> bool:
        return self.counts.get(word, 0) < _WELL_KNOWN

    def is_ordinary(self, word: str) -> bool:
        """In the dictionary as something other than a name."""
        if word in WORDS["english"]["also_words"] or word in WORDS["english"]["jargon"]:
            return True
        count = self.counts.get(word, 0)
        if not count or word not in self.names:
            return bool(count)
        if count > (_SURELY_A_WORD if word in self._common_given else _WELL_KNOWN):
            return True
        if word not in self.english_names and word + "s" in self.counts:
            return True
        # The dictionary has names too, but only words are conjugated.
        return self.is_verb(word)

    def is_first_name(self, word: str) -> bool:
        """Whether an ordinary word is also a likely first name: `hope`, but not `reason`."""
        if self.is_everyday(word):
            return word in self._common_given or word in WORDS["english"]["first_names"]
        # Some language has a first name for many an English word.
        return word in self.given and (word in self.english_names or self.is_rare(word))

    def is_verb(self, word: str) -> bool:
        return any(
            min(self.counts.get(stem + "ing", 0), self.counts.get(stem + "ed", 0)) > _ATTESTED
            for stem in (word, word + word[-1], word.removesuffix("e"))
        )

    def is_typo(self, word: str) -> bool:
        """About one slip of the finger from a well-known word."""
        return len(word) < 20 and not self._near_words.isdisjoint(_shortened(word))


@cache
def lexicon() -> Lexicon:
    return Lexicon()


def _shortened(word: str) -> list[str]:
    return [word[:i] + word[i + 1 :] for i in range(len(word) + 1)]


def _faker_names() -> Iterator[tuple[str, str, list[str]]]:
    package = import_module("faker.providers.person")
    for module in pkgutil.iter_modules(package.__path__):
        provider = import_module(f"{package.__name__}.{module.name}").Provider
        for attribute, names in vars(provider).items():
            if "_names" in attribute and isinstance(names, tuple | list | dict | set):
                text = " ".join(name for name in names if isinstance(name, str))
                yield module.name, attribute, text.lower().split()


def _faker_places() -> set[str]:
    provider = import_module("faker.providers.address.en_US").Provider
    # These are more often people.
    people = {"chad", "georgia", "jordan", "virginia"}
    return {place.lower() for place in (*provider.countries, *provider.states)} - people
