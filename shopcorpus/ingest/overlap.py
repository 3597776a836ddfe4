"""Two copies of a dialogue, from exports that overlap, as one."""

from collections.abc import Sequence
from datetime import time
from operator import attrgetter

from msgspec.structs import replace

from shopcorpus.schemas.conversation import Dialogue, Message

_DETAILS = ("people", "started_at", "brand", "channel", "rating", "reward")
_EDITED_SHARE = 0.25


def combine(old: Dialogue, new: Dialogue) -> Dialogue | None:
    """The newer or the fuller copy, in the old one's split; None if the two only share an id."""
    if old.updated_at and new.updated_at:
        merged: Dialogue | None = new if new.updated_at >= old.updated_at else old
    else:
        merged = _fuller(old, new)
    if merged is None:
        return None
    merged = replace(merged, known_by=tuple(sorted({*old.known_by, *new.known_by})))
    if old.customer_id or merged.split != old.split:
        return replace(merged, customer_id=old.customer_id)
    return merged


def _fuller(old: Dialogue, new: Dialogue) -> Dialogue | None:
    # Of two copies of one length, the later counts, unless it has had less redacted.
    short, long = sorted((old, new), key=lambda d: (len(d.messages), _stand_ins(d)))
    missing = _missing(short.messages, long.messages)
    if not _is_same_chat(short, long, missing):
        return None
    messages = _joined(long.messages, missing)
    details = {name: getattr(short, name) for name in _DETAILS if getattr(long, name) in (None, ())}
    starts = [dialogue.started_at for dialogue in (old, new) if dialogue.started_at]
    return replace(
        long, **details | {"messages": messages, "started_at": min(starts, default=None)}
    )


def _stand_ins(dialogue: Dialogue) -> int:
    return sum(len(message.stand_ins) for message in dialogue.messages)


def _missing(short: Sequence[Message], long: Sequence[Message]) -> list[Message]:
    """The messages of `short` that `long` does not have in the same order."""
    missing, start = [], 0
    for message in short:
        found = (i for i in range(start, len(long)) if _is_same_message(message, long[i]))
        if (index := next(found, None)) is None:
            missing.append(message)
        else:
            start = index + 1
    return missing


def _is_same_message(one: Message, other: Message) -> bool:
    if one.role != other.role or (one.time and other.time and one.time != other.time):
        return False
    return one.content == other.content or _fits(one, other) or _fits(other, one)


def _fits(redacted: Message, other: Message) -> bool:
    """Whether they differ only in stand-ins: a later export can reveal a name to the redactor."""
    if not redacted.stand_ins:
        return False
    edges = [0, *(edge for span in redacted.stand_ins for edge in (span.start, span.end)), None]
    first, *middle, last = (
        redacted.content[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)
    )
    at = len(first)
    for piece in middle:
        if (at := other.content.find(piece, at)) < 0:
            return False
        at += len(piece)
    return other.content.startswith(first) and other.content.endswith(last, at)


def _is_same_chat(short: Dialogue, long: Dialogue, missing: Sequence[Message]) -> bool:
    timed = all(message.time for message in (*short.messages, *long.messages))
    if timed and _customer_text(missing) < _customer_text(short.messages):
        return True  # The same words at the same moment.
    if short.customer_id and long.customer_id:
        if short.customer_id != long.customer_id:
            # Help desks merge customers, but a greeting alone proves nothing.
            return not missing and (
                len(short.messages) > 2 or len(long.messages) <= len(short.messages)
            )
        if timed:
            return True
    # An agent's words count too at one time of day. A bare date is shared by many greetings.
    if timed and any(
        m.time and m.time.time() != time.min for m in short.messages if m not in missing
    ):
        return True
    return not missing or _customer_text(missing) < _EDITED_SHARE * _customer_text(short.messages)


def _customer_text(messages: Sequence[Message]) -> int:
    """Agents say the same things in every chat, so only the customer's words identify one."""
    return sum(len(message.content) for message in messages if message.role == "user")


def _joined(long: tuple[Message, ...], missing: Sequence[Message]) -> tuple[Message, ...]:
    """Exports by month each hold a stretch of a long dialogue. Times put those in order."""
    if not missing or not all(message.time for message in (*long, *missing)):
        return long
    # A message at a moment that the other copy also has is an edit of it.
    moments = {(message.role, message.time) for message in long}
    added = [message for message in missing if (message.role, message.time) not in moments]
    return tuple(sorted((*long, *added), key=attrgetter("time")))
