"""The classes of words in `cues.toml`."""

import re
import tomllib
from functools import cache
from importlib import resources

from shopcorpus.privacy.words import fold

_FILE = tomllib.loads(resources.files(__package__).joinpath("cues.toml").read_text("utf-8"))
_CLASSES = {name: text.split() for lists in _FILE.values() for name, text in lists.items()}
_SHORT_ENDS = ("weg", "str", "nr")

TOPICS = {name: 1 << bit for bit, name in enumerate(_FILE["topics"])}
"""As the bits of a plain int, since `enum.Flag` is many times slower."""
ANY_TOPIC = sum(TOPICS.values())
PARTS = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")
"""The words of `doorCode` and `door_code_2`."""


def classes(word: str) -> list[str]:
    if word[0] > "\u2e7f":
        return [name for name, cues in _inside().items() if cues.search(word)]
    word = fold(word)
    whole, starts, ends = _alphabetic()
    found = set(whole.get(word, ()))
    for size in range(2, min(len(word), 14)):
        # A short stem says nothing of a much longer word.
        if size > 3 or len(word) <= size + 3 or word[-size:] in _SHORT_ENDS:
            found.update(starts.get(word[:size], ()), ends.get(word[-size:], ()))
    return sorted(found)


def topics(names: list[str]) -> int:
    return sum({TOPICS.get(name, 0) for name in names})


def topics_of(text: str) -> int:
    """Of a short text, such as the key of a JSON value."""
    return topics([name for word in PARTS.findall(text) for name in classes(word)])


@cache
def _alphabetic() -> list[dict[str, list[str]]]:
    """The classes of whole words, of words' starts and of their ends."""
    tables: list[dict[str, list[str]]] = [{}, {}, {}]
    for name, entries in _CLASSES.items():
        for entry in entries:
            for table, fits in zip(tables, (True, entry[-1] == "*", entry[0] == "*"), strict=True):
                if fits:
                    table.setdefault(entry.strip("*").replace("'", ""), []).append(name)
    return tables


@cache
def _inside() -> dict[str, re.Pattern[str]]:
    lists = {name: [e for e in entries if e[0] > "\u2e7f"] for name, entries in _CLASSES.items()}
    return {name: re.compile("|".join(entries)) for name, entries in lists.items() if entries}
