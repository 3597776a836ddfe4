"""Puts each score on the turn, or the session, that it was given to."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from shopcorpus.ingest.traces.calls import left_out
from shopcorpus.ingest.traces.marks import FEEDBACK
from shopcorpus.ingest.traces.spans import Feedback, Span
from shopcorpus.ingest.traces.splicing import updated
from shopcorpus.schemas.conversation import Dialogue, Message, Score
from shopcorpus.schemas.row import Row


class Scores:
    def __init__(self, origin: Callable[[str], str]) -> None:
        self._origin = origin
        self._waiting: dict[str, list[Feedback]] = defaultdict(list)
        self._seen: set[int] = set()

    def add(self, found: Span | Feedback) -> None:
        if isinstance(found, Span):
            self._seen.update((hash(found.id), hash(found.trace)))
        elif found.score.value:
            self._waiting[self._origin(found.id)].append(found)

    def on_turns(self, chat: Dialogue) -> Dialogue:
        messages = (
            replace(m, scores=self._taken(m.origins)) if m.origins else m for m in chat.messages
        )
        return replace(chat, messages=tuple(messages)) if self._waiting else chat

    def on_session(self, dialogue: Dialogue) -> Dialogue:
        return replace(dialogue, scores=self._taken([dialogue.id]))

    def late(self) -> Iterator[Row]:
        """Feedback on what this export lacks. An earlier one may have had it."""
        for origin, [first, *_] in list(self._waiting.items()):
            if hash(first.id) in self._seen:
                yield left_out("feedback on a step that is no turn of a dialogue", first)
                continue
            turn = Message("assistant", FEEDBACK, scores=self._taken([origin]), origins=(origin,))
            bare = Dialogue(id=origin, source_id="", messages=(turn,), origins=(origin,))
            yield replace(bare, source=first.source, line=first.line)

    def _taken(self, origins: Iterable[str]) -> tuple[Score, ...]:
        """Of two with one name the later counts, as when a customer changes their vote."""
        found = [feedback for origin in origins for feedback in self._waiting.pop(origin, ())]
        found.sort(key=lambda own: (own.score.name, not own.is_summary, own.time))
        return updated((), (feedback.score for feedback in found))
