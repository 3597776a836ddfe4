"""Short hashes of what was said, by which one request's history is found in another's."""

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
    return (
        bool(dialogue.origins) and not dialogue.marks and dialogue.messages[0].content == FEEDBACK
    )


def is_spoken(message: Message) -> bool:
    """Many bots leave calls and results out of the history that they repeat."""
    if message.role == "assistant":
        return bool(message.content) and not message.calls
    return message.role == "user"


def mark(message: Message, scope: str) -> bytes:
    """`scope` is the session or the customer, so that another's same words do not match."""
    said = [(call.name, call.arguments) for call in message.calls] or message.content.split()
    encoded = msgspec.json.encode((scope, message.role, said), order="sorted")
    return blake2b(encoded, digest_size=SIZE).digest()
