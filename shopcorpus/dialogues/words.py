"""The patterns and lists of `words.toml`, and the content words of a text."""

import re
import tomllib
import unicodedata
from pathlib import Path

WORDS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def _compiled(table: str, flags: int = 0) -> dict[str, re.Pattern[str]]:
    # In ASCII mode a word also ends where Chinese text begins.
    return {name: re.compile(pattern, re.ASCII | flags) for name, pattern in WORDS[table].items()}


_FILLER = _compiled("filler", re.IGNORECASE)
HABITS, CLAIMS, READING = map(_compiled, ("habits", "claims", "reading"))

_WORD = re.compile(r"[a-z]{3,}")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|e|s|y)$")
_HANZI_PAIR = re.compile(r"(?=([\u3400-\u9fff]{2}))")
_COMMON = frozenset(WORDS["words"]["common"].split())


def lowered(text: str) -> str:
    """The spelling that the patterns expect."""
    if not text.isascii():
        # Half-width marks end a sentence only before a space.
        text = unicodedata.normalize("NFKC", text.replace("？", "? ").replace("！", "! "))
    return text.lower().replace("’", "'")


def fillers(text: str) -> list[str]:
    """The kinds of filler in a text that is not lowered."""
    return [name for name, pattern in _FILLER.items() if pattern.search(text.replace("’", "'"))]


def stems(text: str) -> set[str]:
    """The English words of lowered text that say something, cut so that their forms agree."""
    return {_ENDING.sub("", word)[:5] for word in set(_WORD.findall(text)) - _COMMON}


def hanzi_pairs(text: str) -> set[str]:
    """What stands in for words in Chinese."""
    return set() if text.isascii() else set(_HANZI_PAIR.findall(text))
