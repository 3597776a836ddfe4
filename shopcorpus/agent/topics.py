"""Which of the rulebook's topics and requests a text raises, judged by its words alone."""

import re
import tomllib
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from rapidfuzz.distance import OSA
from rapidfuzz.process import extractOne

if TYPE_CHECKING:
    from spellchecker import SpellChecker

_WORDS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_TOPICS = {topic: re.compile(words) for topic, words in _WORDS["topics"].items()}
_REQUESTS = {action: re.compile(words) for action, words in _WORDS["requests"].items()}
_SOURCE = " ".join([_WORDS["spelling"], *_WORDS["topics"].values(), *_WORDS["requests"].values()])
_SINGULAR = _SOURCE.replace("s?", " ")
_SPELLING = list(dict.fromkeys(re.findall(r"(?<!\\)[a-z]{4,}", f"{_SINGULAR} {_SOURCE}")))
_BREAK = re.compile(r"[.!?,:] |[。！？，]")
# A short word with a capital is more likely a name than a slip.
_WORD = re.compile(r"\b(?:[a-z]{3,14}|[A-Z][a-z]{5,13})\b")


@lru_cache(maxsize=4096)
def topics(text: str) -> frozenset[str]:
    return frozenset().union(*map(_topics_of, _BREAK.split(text)))


@lru_cache(maxsize=16384)
def _topics_of(sentence: str) -> list[str]:
    """Sentences recur far more often than whole messages."""
    sentence = _corrected(sentence)
    return [topic for topic, words in _TOPICS.items() if words.search(sentence)]


def unnamed_requests(text: str) -> set[str]:
    """Those that can be told by their words, and whose words are not in the text."""
    text = _corrected(text)
    return {action for action, words in _REQUESTS.items() if not words.search(text)}


@lru_cache(maxsize=4096)
def topic_spans(text: str) -> tuple[tuple[int, int], ...]:
    """Where the words are that raise a topic."""
    text = _lower(text)
    return tuple(match.span() for words in _TOPICS.values() for match in words.finditer(text))


def _lower(text: str) -> str:
    """Quicker than IGNORECASE. One capital would become two characters, and move the spans."""
    return text.replace("İ", "i").replace("’", "'").lower()


def _corrected(text: str) -> str:
    return _lower(_WORD.sub(lambda match: _meant(match[0].lower()), text))


@lru_cache(maxsize=32768)
def _meant(word: str) -> str:
    near = extractOne(word, _SPELLING, scorer=OSA.distance, score_cutoff=1)
    slipped = near and near[1] and near[0][0] == word[0] and word not in _dictionary()
    return near[0] if near and slipped else word


@cache
def _dictionary() -> "SpellChecker":
    """Without it, "chance" and "charge" would be slips for "change"."""
    from spellchecker import SpellChecker

    return SpellChecker()
