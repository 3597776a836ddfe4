"""Real customers' first sentences, for simulated customers to open with.

A sentence fits a problem only if it says nothing that the problem's own opening does not, so it
can bring neither a contradiction nor anything personal.
"""

import re
from collections.abc import Iterable, Sequence
from random import Random

from shopcorpus.agent.topics import topics
from shopcorpus.knowledge_base.words import content_words, is_chinese
from shopcorpus.llm.chat import MARKUP
from shopcorpus.schemas.row import Record
from shopcorpus.shop.rules.speech import agrees
from shopcorpus.synthetic.steering.openings import WORDS, Opening

MOST_PHRASES = 2000

_PLAIN = frozenset(content_words(WORDS["plain"]))
_SENTENCE = re.compile(r".*?[^\W\d].{14,}?(?:[.!?](?=\s)|$)|.{6,}?[。！？]")
_LENGTHS = range(12, 101)
"""In bytes, since a Chinese character says about as much as three letters."""
_MOST_OWN_WORDS = 4
# Figures, denials and times are facts too, though they are no content words.
_FACT = re.compile(
    r"[\d@{}]|\b(?:no|not|never|nothing|today|again|another|still|all|some|these|those|them|they|we"
    r"|us|our|he|she|his|her|before|after|morning)\b|n['’]?t\b|[不没别未]",
    re.IGNORECASE,
)


class Phrase(Record, frozen=True):
    text: str
    owner: str


def phrases_in(openings: Iterable[Opening]) -> list[Phrase]:
    found: dict[str, Phrase] = {}
    for opening in openings:
        message = opening.messages[-1]
        text = " ".join(message.content.split())
        text = sentence[0] if (sentence := _SENTENCE.match(text)) else text
        personal = any(message.content[s.start : s.end] in text for s in message.stand_ins)
        if (
            len(text.encode()) in _LENGTHS
            and not (personal or message.media or _FACT.search(text) or MARKUP.search(text))
            and not agrees(text)
            and content_words(text)
            and len(_own_words(text)) <= _MOST_OWN_WORDS
        ):
            stop = "" if text[-1] in ".!?。！？～" else "，" if is_chinese(text) else "."
            found.setdefault(text.lower(), Phrase(text + stop, opening.owner))
    return list(found.values())[:MOST_PHRASES]


class Phrasebook:
    def __init__(self, phrases: Sequence[Phrase] = ()) -> None:
        self._by_words: dict[frozenset[str], list[Phrase]] = {}
        for phrase in phrases:
            # One with no word of its own could open anything, and might be about something else.
            if words := _own_words(phrase.text):
                self._by_words.setdefault(words, []).append(phrase)

    def __bool__(self) -> bool:
        return bool(self._by_words)

    def fitting(self, opening: str, rng: Random) -> Phrase | None:
        words = frozenset(content_words(opening))
        found = [p for own, each in self._by_words.items() if own <= words for p in each]
        found = [phrase for phrase in found if topics(phrase.text) <= topics(opening)]
        return rng.choice(found) if found else None


def _own_words(text: str) -> frozenset[str]:
    return frozenset(content_words(text)) - _PLAIN
