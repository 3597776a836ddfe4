"""Which of the rulebook's topics a customer has raised, judged by their words alone."""

import re
import tomllib
from functools import lru_cache
from pathlib import Path

_WORDS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_PATTERNS = {topic: re.compile(words) for topic, words in _WORDS.items()}


@lru_cache(maxsize=4096)
def topics(text: str) -> frozenset[str]:
    text = _lower(text)
    return frozenset(topic for topic, words in _PATTERNS.items() if words.search(text))


@lru_cache(maxsize=4096)
def topic_spans(text: str) -> tuple[tuple[int, int], ...]:
    """Where the words are that raise a topic."""
    text = _lower(text)
    return tuple(match.span() for words in _PATTERNS.values() for match in words.finditer(text))


def _lower(text: str) -> str:
    """Quicker than IGNORECASE. One capital would become two characters, and move the spans."""
    return text.replace("İ", "i").lower()
