"""Which turns of a real dialogue a model should learn to produce.

A human agent sees screens that the log does not hold. Trained on a reply that rests on one, a
model learns to make things up. Such a turn stays as context, with no loss.
"""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from shopcorpus.schemas.conversation import Dialogue, Message
from shopcorpus.synthetic.reading import questions, sentences

EVENT_PREFIX = "event_"
"""Starts the call id of a logged event, which says what was done but not what was seen."""

_DATA = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_PATTERNS = {name: re.compile(text, re.IGNORECASE) for name, text in _DATA["patterns"].items()}
_ALWAYS_UNFIT = ("nod", "chase", "correction", "introduction", "secret", "raw", "enclosure")

_FILLER_CHARACTERS = 80
_BAD_RATINGS = frozenset(_DATA["words"]["bad_ratings"])
_SCORE = re.compile(r"(-?\d+(?:\.\d+)?) ?(?:(?:/|out of|of) ?(\d+))? ?(?:stars?|星|分)?")

# Anything with a digit in it: an amount, a date, a code, a user name.
_FIGURE = re.compile(r"[a-z]*\d[a-z\d]*(?:[.,]\d+)*")
_WORD = re.compile(r"[a-z]{4,}")


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:5] for word in _WORD.findall(text.lower())}


def _figures(text: str) -> set[str]:
    found = _FIGURE.findall(text.lower())
    return {figure.replace(",", "").removesuffix(".00") for figure in found}


_COMMON = _stems(_DATA["words"]["common"])


def went_badly(dialogue: Dialogue) -> bool:
    rating = (dialogue.rating or "").strip().lower()
    if dialogue.reward == 0 or rating in _BAD_RATINGS:
        return True
    if not (score := _SCORE.fullmatch(rating)):
        return False
    # The lowest two fifths of the scale: 1 or 2 of the usual 5, or Freshdesk's -101 to -103.
    return float(score[1]) <= 0.4 * int(score[2] or 5)


def is_filler(message: Message) -> bool:
    """An empty message, or an agent's that only asks the customer to wait or to speak up."""
    text = message.content.strip()
    if message.calls or message.call_id or message.media:
        return False
    if message.role != "assistant" or not text or len(text) > _FILLER_CHARACTERS:
        return not text
    asks = [question for question in questions(text) if not _PATTERNS["chase"].search(question)]
    waits = _PATTERNS["hold"].search(text) or _PATTERNS["chase"].search(text)
    return bool(waits) and not asks and not _figures(text)


def mark_trainable(messages: Sequence[Message], start: int) -> list[Message]:
    """The messages, with `train` set on the fit assistant turns from position `start` on."""
    context = _Context()
    marked = []
    for position, message in enumerate(messages):
        fit = message.role == "assistant" and position >= start and context.supports(message)
        marked.append(replace(message, train=fit))
        context.add(message)
    return marked


class _Context:
    """What a model would have been shown by some point in a dialogue."""

    def __init__(self) -> None:
        self._figures: set[str] = set()
        self._stems = set(_COMMON)
        self._has_result = False
        self._saw_hidden_screen = False
        self._just_acted = False

    def add(self, message: Message) -> None:
        # An agent's own unsupported claim must not support its repetition.
        if message.role != "assistant":
            self._figures |= _figures(message.content)
            self._stems |= _stems(message.content)
        if message.role == "tool":
            is_event = message.call_id.startswith(EVENT_PREFIX)
            self._saw_hidden_screen |= is_event
            self._has_result |= not is_event
        self._just_acted = message.role == "tool"

    def supports(self, reply: Message) -> bool:
        text = reply.content
        if reply.automated == "bot" or any(c.id.startswith(EVENT_PREFIX) for c in reply.calls):
            return False
        if not (text or reply.calls) or any(_PATTERNS[name].search(text) for name in _ALWAYS_UNFIT):
            return False
        arguments = msgspec.json.encode([call.arguments for call in reply.calls]).decode()
        if not _figures(re.sub(r"(?m)^\d+[.)] ", "", text) + arguments) <= self._figures:
            return False
        asked = questions(text)
        if not asked and not reply.calls and _PATTERNS["hold"].search(text):
            return False
        return all(self._supports_statement(s) for s in sentences(text) if s not in asked)

    def _supports_statement(self, sentence: str) -> bool:
        if self._has_result:
            return True
        if _PATTERNS["deed"].search(sentence):
            return self._just_acted
        if _PATTERNS["lookup"].search(sentence):
            return False
        stems = _stems(sentence) - _COMMON
        new = len(stems - self._stems)
        return new < (2 if self._saw_hidden_screen else 4) or new < len(stems) / 2
