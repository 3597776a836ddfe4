"""Bringing what an earlier edition of redaction stored up to today's."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from shopcorpus.ingest.overlap import aligned
from shopcorpus.privacy import Redactor
from shopcorpus.privacy.language import language_of
from shopcorpus.schemas.conversation import REDACTION, Dialogue, Message, garbled
from shopcorpus.schemas.labels import Label, fingerprints

_WELL_READ = ("en", "zh", "ja")
"""In any other language, the first edition took ordinary words for names."""


def renewed(dialogue: Dialogue, redactor: Redactor) -> Dialogue:
    if dialogue.redaction >= REDACTION:
        return dialogue
    messages = redactor.again(distrusted(dialogue.messages, dialogue), dialogue.customer_id)
    return replace(dialogue, messages=tuple(messages), redaction=REDACTION, provisional=True)


def distrusted(messages: Sequence[Message], old: Dialogue) -> Sequence[Message]:
    """Messages that were made from this dialogue, with a flag on those that may be garbled."""
    return messages if language_of(old.messages) in _WELL_READ else list(map(garbled, messages))


def carried(labels: Iterable[Label], old: Dialogue, new: Dialogue) -> Iterator[Label]:
    """A label knows its turn by its words. These are the ones whose words were redacted anew."""
    before, after = fingerprints(old.messages), fingerprints(new.messages)
    places = aligned(old.messages, new.messages, loosely=True)
    moves = {turn: places[at] for at, turn in before.items() if at in places}
    for label in labels:
        if (at := moves.get(label.turn)) is not None and after[at] != label.turn:
            yield replace(label, turn=after[at], position=at)
