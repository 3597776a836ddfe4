"""Short hashes of what was said, by which one request's history is found in another's."""

from collections.abc import Sequence
from hashlib import blake2b

import msgspec

from shopcorpus.schemas.conversation import Dialogue, Message

SIZE = 6
"""Bytes in a mark. Those of a chat are kept end to end."""
INHERITED = "?"
"""Follows the mark of a reply that was seen only in a later request's history."""
FEEDBACK = "(feedback)"
"""The one message of a dialogue that only brings scores for a stored one."""


def is_feedback(dialogue: Dialogue) -> bool:
    first = next(iter(dialogue.messages), None)
    return bool(first and first.origins and first.content == FEEDBACK and not dialogue.marks)


def is_spoken(message: Message) -> bool:
    """Many bots leave calls and results out of the history that they repeat."""
    if message.role == "assistant":
        return bool(message.content) and not message.calls
    return message.role == "user"


def mark(message: Message, scope: str) -> bytes:
    """`scope` is the session or the customer, so that another's same words do not match."""
    said = [(call.name, call.arguments) for call in message.calls] or message.content.strip()
    encoded = msgspec.json.encode((scope, message.role, said), order="sorted")
    return blake2b(encoded, digest_size=SIZE).digest()


def marks_of(request: Sequence[Message], said: bytes) -> tuple[str, ...]:
    """As a dialogue stores them, for one request, whose marks are `said`."""
    spoken, last = filter(is_spoken, request), len(said) // SIZE - 1
    return tuple(
        text + INHERITED * (message.role == "assistant" and at < last)
        for at, (message, text) in enumerate(zip(spoken, said.hex(" ", SIZE).split(), strict=False))
    )
