"""What the model was really shown, for training on a strategy that rewrites its context."""

from collections.abc import Sequence

from msgspec.structs import replace

from shopcorpus.agent.conversation import Conversation
from shopcorpus.agent.history import spelt
from shopcorpus.schemas.conversation import Message


class Segments:
    def __init__(self) -> None:
        self.all: list[tuple[Message, ...]] = []

    def record(self, context: Sequence[Message], written: Message) -> None:
        """A context that only grew carries the last segment on."""
        last = self.all[-1] if self.all else ()
        grew = 0 < len(last) <= len(context) and all(map(_reads_alike, last, context))
        trained = [message.train for message in self.all.pop()] if grew else []
        trained += [False] * (len(context) - len(trained))
        shown = (
            message if message.train == train else replace(message, train=train)
            for message, train in zip(context, trained, strict=True)
        )
        self.all.append((*shown, replace(written, train=True)))


def segments(conversation: Conversation) -> list[tuple[Message, ...]]:
    """Each thing that the model wrote is marked `train` once, after just what it had been shown."""
    return conversation.scratch[Segments].all


def _reads_alike(a: Message, b: Message) -> bool:
    """Calls get their ids after they are written, and no template shows those."""
    calls = list(map(spelt, a.calls)) == list(map(spelt, b.calls))
    return calls and (a.role, a.content, a.thought, a.media) == (
        b.role,
        b.content,
        b.thought,
        b.media,
    )
