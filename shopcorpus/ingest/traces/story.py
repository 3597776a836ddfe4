"""One dialogue, as the requests that follow each other add to it."""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from shopcorpus.ingest.ratings import liked
from shopcorpus.ingest.traces.marks import INHERITED, is_spoken, mark
from shopcorpus.schemas.conversation import Answer, Dialogue, Message


def with_rejected(chat: Dialogue, others: Sequence[Dialogue]) -> Dialogue:
    """An answer that was rated and then regenerated lost to the new one. A mere retry did not."""
    reply = chat.messages[-1]
    rated = (other.messages[-1] for other in others if other.messages[-1].scores)
    rejected = tuple(
        Answer(old.content, old.thought)
        for old in rated
        if is_spoken(old) and is_spoken(reply) and old.content != reply.content
        if not any(liked(score.value, 1) or liked(score.value, 5) for score in old.scores)
    )
    last = replace(reply, rejected=rejected)
    return replace(chat, messages=(*chat.messages[:-1], last)) if rejected else chat


class Story:
    def __init__(self) -> None:
        self._messages: list[Message] = []
        self._own: set[int | None] = set()
        self._prompt: list[Message] = []
        self._tools: dict[str, dict[str, object]] = {}
        self._known_by: set[str] = set()
        self._origins: set[str] = set()
        self._start: datetime | None = None

    def add(self, chat: Dialogue, shared: int, *, after_call: bool) -> None:
        """It repeats `shared` spoken messages of the story, of which the last may be a call."""
        if not self._messages:
            self.first = chat
        self._last = chat
        prompt = [message for message in chat.messages[:1] if message.role == "system"]
        new, self._prompt = list(chat.messages[len(prompt) :]), prompt or self._prompt
        self._tools |= {tool["function"]["name"]: tool for tool in chat.tools}
        self._known_by.update(chat.known_by)
        self._origins.update(chat.origins)
        self._start = self._start or chat.started_at
        if shared or all(message.role != "user" for message in new):
            while self._messages and self._messages[-1].role == "tool":
                self._messages.pop()  # The request shows these results itself.
        self._messages += self._beyond(new, shared, after_call) if shared else new
        self._own.add(self._last_of("assistant"))

    def _last_of(self, role: str) -> int | None:
        places = reversed(range(len(self._messages)))
        return next((at for at in places if self._messages[at].role == role), None)

    def _beyond(self, new: list[Message], shared: int, after_call: bool) -> list[Message]:
        """What follows the shared part. The history has the customer's words with no template."""
        spoken = [at for at, message in enumerate(new[:-1]) if is_spoken(message)]
        if after_call:
            steps = [at for at, message in enumerate(new) if message.role == "assistant"]
            return new[steps[-2] + 1 :]
        asked = self._last_of("user")
        if asked is not None and shared > 1 and (bare := new[spoken[shared - 2]]).role == "user":
            self._messages[asked] = replace(self._messages[asked], content=bare.content)
        return new[spoken[shared - 1] + 1 :]

    def dialogue(self, scope: str) -> Dialogue:
        marks = (
            mark(m, scope).hex() + INHERITED * (m.role == "assistant" and at not in self._own)
            for at, m in enumerate(self._messages)
            if is_spoken(m)
        )
        return replace(
            self._last,
            messages=(*self._prompt, *self._messages),
            customer_id=self._last.customer_id or self.first.customer_id,
            started_at=self._start,
            tools=tuple(self._tools.values()),
            known_by=tuple(self._known_by),
            origins=tuple(sorted(self._origins)),
            marks=tuple(marks),
        )
