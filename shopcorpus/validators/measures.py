"""What the gate measures of each example. `gate.py` says what the measures must be."""

from collections.abc import Sequence

import msgspec

from shopcorpus.ingest.privacy import leftover_details
from shopcorpus.llm.chat import MARKUP
from shopcorpus.schemas.conversation import Message
from shopcorpus.schemas.corpus import Example

_LETTERS = {"system": "s", "user": "u", "tool": "t", "note": "n"}


def measure(example: Example, keep: Sequence[str]) -> dict[str, object]:
    messages = example.messages
    text = msgspec.json.encode([(m.content, m.thought, m.calls) for m in messages]).decode()
    return {
        "id": example.id,
        "roles": "".join(map(_letter, messages)),
        "unanswered_calls": _unanswered_calls(messages),
        "unsourced_observations": sum(m.role == "tool" and not m.observation for m in messages),
        "trained_turns": sum(message.train for message in messages),
        "trained_inputs": sum(m.train and m.role != "assistant" for m in messages),
        "template_markup": len(MARKUP.findall(text)),
        # Generated people are nobody, so only logs can leak.
        "personal_details": sum(
            len(leftover_details(message, keep))
            for message in (messages[1:] if example.origin == "log" else ())
        ),
        "characters": len(text),
    }


def _letter(message: Message) -> str:
    """An assistant message is `c` if it calls tools and `a` if it answers."""
    return _LETTERS.get(message.role) or ("c" if message.calls else "a")


def _unanswered_calls(messages: Sequence[Message]) -> int:
    """Calls with no result and results with no call. A final call needs none."""
    calls = {call.id for message in messages[:-1] for call in message.calls}
    return len(calls ^ {message.call_id for message in messages if message.role == "tool"})
