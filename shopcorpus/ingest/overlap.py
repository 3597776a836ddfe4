"""Two copies of a dialogue, from exports that overlap, as one."""

from collections.abc import Sequence
from datetime import time
from itertools import dropwhile
from operator import attrgetter

from msgspec.structs import replace

from shopcorpus.ingest.traces.marks import is_feedback
from shopcorpus.ingest.traces.splicing import rated, spliced, updated
from shopcorpus.schemas.conversation import GARBLED, REDACTION, Dialogue, Message

_DETAILS = ("people", "started_at", "brand", "channel", "rating", "reward", "tools")
_VERDICTS = ("thought", "rejected", "model")
_EDITED_SHARE = 0.25


def combine(old: Dialogue, new: Dialogue) -> Dialogue | None:
    """The newer or the fuller copy, in the old one's split; None if the two only share an id."""
    if is_feedback(new):
        return rated(old, new.messages[0])
    if old.marks and new.marks:
        is_anothers = old.customer_id and new.customer_id not in (None, old.customer_id)
        merged = None if is_anothers else spliced(old, new)
    elif old.updated_at and new.updated_at:
        merged = new if new.updated_at >= old.updated_at else old
    else:
        merged = _fuller(_repaired(old, new) if is_outdone(old, new) else old, new)
    if merged is None:
        return None
    merged = replace(merged, known_by=tuple(sorted({*old.known_by, *new.known_by})))
    if old.customer_id or merged.split != old.split:
        return replace(merged, customer_id=old.customer_id)
    return merged


def is_outdone(old: Dialogue, new: Dialogue) -> bool:
    """Whether the new copy's redaction counts, wherever the two have the same message."""
    return old.redaction < new.redaction or (old.provisional and new.redaction == REDACTION)


def aligned(one: Sequence[Message], other: Sequence[Message], *, loosely: bool) -> dict[int, int]:
    """Where `other` has the messages of `one`, in the same order.

    `loosely` is for two redactions, each of which may have replaced what the other left.
    """
    places, start = {}, 0
    for at, message in enumerate(one):
        found = (i for i in range(start, len(other)) if _is_same(message, other[i], loosely))
        if (index := next(found, None)) is not None:
            places[at], start = index, index + 1
    return places


def _repaired(old: Dialogue, new: Dialogue) -> Dialogue:
    places = aligned(old.messages, new.messages, loosely=True)
    messages = (
        new.messages[places[at]] if at in places else m for at, m in enumerate(old.messages)
    )
    old = replace(old, messages=tuple(messages))
    if len(places) < len(old.messages):
        return old
    return replace(old, redaction=new.redaction, provisional=new.provisional)


def _fuller(old: Dialogue, new: Dialogue) -> Dialogue | None:
    # Of two copies of one length, the later counts, unless it has had less redacted.
    short, long = sorted(
        (_with_prompt(old, new), _with_prompt(new, old)),
        key=lambda d: (len(d.messages), d.redaction, not d.provisional, _stand_ins(d)),
    )
    places = aligned(short.messages, long.messages, loosely=False)
    missing = [message for at, message in enumerate(short.messages) if at not in places]
    if not _is_same_chat(short, long, missing):
        return None
    messages = _joined(_with_verdicts(long.messages, short.messages, places), missing)
    details = {name: getattr(short, name) for name in _DETAILS if getattr(long, name) in (None, ())}
    if len(messages) > len(long.messages):
        details["redaction"] = min(short.redaction, long.redaction)
        details["provisional"] = short.provisional or long.provisional
    details["scores"] = updated(old.scores, new.scores)
    details["marks"] = long.marks if len(messages) == len(long.messages) else ()
    starts = [dialogue.started_at for dialogue in (old, new) if dialogue.started_at]
    return replace(
        long, **details | {"messages": messages, "started_at": min(starts, default=None)}
    )


def _with_prompt(one: Dialogue, other: Dialogue) -> Dialogue:
    """Format 1 stored a prompt as notes, and a copy may lack it."""
    if other.messages[0].role != "system" or one.messages[0].role == "system":
        return one
    words = set(other.messages[0].content.split())

    def is_prompt(message: Message) -> bool:
        own = message.content.split()
        return message.role == "note" and 2 * sum(word in words for word in own) > len(own)

    return replace(one, messages=(other.messages[0], *dropwhile(is_prompt, one.messages)))


def _with_verdicts(
    long: Sequence[Message], short: Sequence[Message], places: dict[int, int]
) -> tuple[Message, ...]:
    """A row for one turn knows more of it than later rows, in which it is only history."""
    messages = list(long)
    for at, place in places.items():
        if (own := short[at]) != (message := long[place]):
            known = {name: getattr(own, name) for name in _VERDICTS if not getattr(message, name)}
            if at == len(short) - 1 and len(short) < len(long) and message.flag != GARBLED:
                known["flag"] = own.flag
            messages[place] = replace(message, **known, scores=updated(own.scores, message.scores))
    return tuple(messages)


def _stand_ins(dialogue: Dialogue) -> int:
    return sum(len(message.stand_ins) for message in dialogue.messages)


def _is_same(one: Message, other: Message, loosely: bool) -> bool:
    if one.role != other.role or (one.time and other.time and one.time != other.time):
        return False
    if loosely and one.stand_ins and other.stand_ins:
        # Between the first stand-in and the last, either may hide anything that the other says.
        heads = sorted((m.content[: m.stand_ins[0].start] for m in (one, other)), key=len)
        tails = sorted((m.content[m.stand_ins[-1].end :] for m in (one, other)), key=len)
        return heads[1].startswith(heads[0]) and tails[1].endswith(tails[0])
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
