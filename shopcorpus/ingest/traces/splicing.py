"""Two stretches of one stitched dialogue, from different exports, as one."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from shopcorpus.ingest.traces.marks import INHERITED, is_spoken
from shopcorpus.schemas.conversation import Dialogue, Message, Score


class _Turn(NamedTuple):
    """A spoken message, with the calls, results and notes that led up to it."""

    mark: str
    messages: tuple[Message, ...]

    @property
    def words(self) -> str:
        return self.mark.removesuffix(INHERITED)

    @property
    def is_reply(self) -> bool:
        return self.messages[-1].role != "user"


def spliced(old: Dialogue, new: Dialogue) -> Dialogue:
    ours, theirs = _turns(old), _turns(new)
    shift = _shift(ours, theirs)
    is_later = _end(new) >= _end(old)
    if shift is None:
        turns = [*ours, *theirs] if is_later else [*theirs, *ours]
    else:
        turns = ours[:shift] if shift >= 0 else theirs[:-shift]
        ours, theirs = ours[max(shift, 0) :], theirs[max(-shift, 0) :]
        alike = _agreeing(ours, theirs, 0)
        turns += map(_better, ours[:alike], theirs[:alike])
        ours, theirs = ours[alike:], theirs[alike:]
        # If both go on, an answer was regenerated, or one export ended amid its calls.
        turns += (theirs or ours) if is_later else (ours or theirs)
    first, last = (old, new) if is_later else (new, old)
    prompts = [m for d in (last, first) for m in d.messages[:1] if m.role == "system"]
    tools = {tool["function"]["name"]: tool for tool in (*first.tools, *last.tools)}
    return replace(
        old,
        messages=(*prompts[:1], *(message for turn in turns for message in turn.messages)),
        customer_id=old.customer_id or new.customer_id,
        started_at=min((d.started_at for d in (old, new) if d.started_at), default=None),
        scores=updated(old.scores, new.scores),
        tools=tuple(tools.values()),
        origins=tuple(sorted({*old.origins, *new.origins})),
        marks=tuple(turn.mark for turn in turns if turn.mark),
        provisional=old.provisional or new.provisional,
    )


def rated(old: Dialogue, feedback: Message) -> Dialogue:
    """With scores that came in a later export than their turn."""
    [origin] = feedback.origins
    messages = list(old.messages)
    for at, message in enumerate(messages):
        if origin in message.origins:
            messages[at] = replace(message, scores=updated(message.scores, feedback.scores))
            return replace(old, messages=tuple(messages))
    return replace(old, scores=updated(old.scores, feedback.scores)) if origin == old.id else old


def updated(old: Sequence[Score], new: Iterable[Score]) -> tuple[Score, ...]:
    return tuple({score.name: score for score in (*old, *new)}.values())


def _turns(dialogue: Dialogue) -> list[_Turn]:
    marks, turns, waiting = iter(dialogue.marks), [], list[Message]()
    for message in dialogue.messages[dialogue.messages[0].role == "system" :]:
        waiting.append(message)
        if is_spoken(message):
            turns.append(_Turn(next(marks, ""), tuple(waiting)))
            waiting = []
    return [*turns, _Turn("", tuple(waiting))] if waiting else turns


def _shift(ours: list[_Turn], theirs: list[_Turn]) -> int | None:
    """Where in our turns their first one is. It is negative if theirs begin earlier."""
    places = {o: at for at, turn in enumerate(ours) for m in turn.messages for o in m.origins}
    for at, turn in enumerate(theirs):
        for origin in (o for message in turn.messages for o in message.origins if o in places):
            return places[origin] - at
    for early, late, sign in ((ours, theirs, 1), (theirs, ours, -1)):
        for start in range(len(early)):
            alike = _agreeing(early, late, start)
            # They agree to the end of one, or to its last answer, which was then regenerated.
            is_to_end = start + alike >= len(early) - 1 or alike == len(late)
            if is_to_end and alike >= min(2, len(early)):
                # Two requests that each got these words are two turns. Only a history repeats one.
                both = (*early[start : start + alike], *late[:alike])
                if not places or any(INHERITED in turn.mark for turn in both):
                    return sign * start
    return None


def _agreeing(ours: list[_Turn], theirs: list[_Turn], start: int) -> int:
    """A customer's message may have had a template around it, so the next reply vouches for it."""
    size = min(len(ours) - start, len(theirs))

    def is_same(at: int) -> bool:
        return at < size and ours[start + at].words == theirs[at].words

    differing = (at for at in range(size) if not is_same(at))
    return next((at for at in differing if theirs[at].is_reply or not is_same(at + 1)), size)


def _better(old: _Turn, new: _Turn) -> _Turn:
    """The copy from the turn's own request, with the feedback of both."""
    if not old.is_reply:
        if len(old.messages) != len(new.messages):  # Passages that history leaves out.
            return max(old, new, key=lambda turn: len(turn.messages))
        is_barer = len(old.messages[-1].content) < len(new.messages[-1].content)
        return old if is_barer and old.words != new.words else new
    best = max((new, old), key=lambda turn: (INHERITED not in turn.mark, len(turn.messages)))
    ours, theirs = old.messages[-1], new.messages[-1]
    last = replace(
        best.messages[-1],
        scores=updated(ours.scores, theirs.scores),
        rejected=tuple(theirs.rejected or ours.rejected),
        origins=tuple(dict.fromkeys((*ours.origins, *theirs.origins))),
    )
    return _Turn(best.mark, (*best.messages[:-1], last))


def _end(dialogue: Dialogue) -> float:
    return max((m.time.timestamp() for m in dialogue.messages if m.time), default=0)
