"""Finds the conversation that a stateless request belongs to.

A conversation is never changed once it has answered. Its latest states are kept under the digest
of the history that leads to each, and every request works on a fork of one. So customers with the
same words share nothing, and a turn that fails, or is asked again, starts from where it did before.
"""

import hmac
import logging
import secrets
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

import msgspec

from shopcorpus.agent.agent import Usage
from shopcorpus.ingest.privacy.veil import Veil
from shopcorpus.pipeline.serving.client_tools import Offer
from shopcorpus.pipeline.serving.conversation import ServedConversation
from shopcorpus.pipeline.serving.desk import Desk, ServedAgent
from shopcorpus.pipeline.serving.journal import Journal
from shopcorpus.pipeline.serving.markup import defused
from shopcorpus.schemas.conversation import Message

log = logging.getLogger(__name__)

ID_LENGTH = 24
MAX_CHARACTERS = 256 * 2**20
"""Of all the conversations in memory together, pictures included."""
_STATES_KEPT = 4


@dataclass(frozen=True)
class Ask:
    history: tuple[Message, ...]
    """As the client has it, with real values. It does not end with the assistant's message."""
    offer: Offer | None = None
    """None leaves calls to the simulated shop."""
    name: str = ""
    """The client's own id of the conversation, if it has one."""
    user: str = ""
    """Requests that differ in this never share a conversation."""
    customer_id: str = ""


@dataclass(frozen=True)
class Answer:
    message: Message
    conversation_id: str
    model: str
    steps: tuple[Message, ...]
    """How the model got there, with stand-ins and thoughts. It is not for the customer."""
    prompt_tokens: int
    completion_tokens: int
    hand_off: bool
    """Whether a person should take over. The client may have no tool by which to hear of it."""
    confidence: float | None


@dataclass(eq=False)
class _Line:
    """One conversation, and so one log."""

    name: str
    owner: tuple[str, str]
    id: str = field(default_factory=lambda: secrets.token_hex(ID_LENGTH // 2))
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    states: OrderedDict[str, ServedConversation] = field(default_factory=OrderedDict)
    tip: str = ""
    """The history that it waits to see continued. Empty while it is answering."""
    asked: str = ""
    """The history that it was last asked to answer."""
    answer: Answer | None = None
    final: str = ""
    """The history that `answer` answers, if that turn made a write and so must not run again."""
    sent: frozenset[str] = frozenset()
    """The writes that the client has been given under this name, in any version of the history."""
    used: float = 0.0
    size: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def latest(self) -> ServedConversation | None:
        return next(reversed(self.states.values()), None)


class Switchboard:
    """Any number of threads may use it at once."""

    def __init__(
        self, desk: Desk, agent: ServedAgent, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.agent = agent
        """For new conversations. Each keeps the agent that it began with."""
        self._desk, self._clock = desk, clock
        self._journal = Journal(desk.workspace)
        self._lines: OrderedDict[str, _Line] = OrderedDict()
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return len(self._lines)

    def reply(self, ask: Ask) -> Answer:
        """Raises `ModelError`, after which the same request can be made again."""
        spoken = [n for n, message in enumerate(ask.history, 1) if message.role == "assistant"]
        cut = max(spoken, default=0)
        before, asked = self._digest(ask, ask.history[:cut]), self._digest(ask, ask.history)
        with self._lock:
            self.expire()
            line = self._find(ask, cut, before, asked)
            earlier = line.tip, line.asked
            line.tip, line.asked, line.used = "", asked, self._clock()
            self._lines[line.id] = line
            self._lines.move_to_end(line.id)
        with line.lock:
            try:
                return self._answer(line, ask, cut, before, asked)
            except Exception:
                with self._lock:
                    line.tip, line.asked = earlier
                    if not line.states:
                        self._lines.pop(line.id, None)
                raise

    def rate(self, rating: str, comment: str = "", *, id_: str = "", name: str = "") -> bool:
        """Give feedback on a conversation, by our id or the client's. False if it is unknown."""
        with self._lock:
            line = self._named(name) if name else self._lines.get(id_)
            latest = line.latest if line else None
        if not (line or id_):
            return False
        note = None
        if comment.strip():
            veil = latest.veil.fork() if latest else Veil(self._desk.redactor)
            [note] = veil.hide([Message("user", defused(comment))])
        return self._journal.rate(line.id if line else id_, rating, note)

    def expire(self) -> None:
        """Drop idle conversations, and the oldest of too many, with their real values."""
        config = self._desk.workspace.config.serve
        with self._lock:
            size = sum(line.size for line in self._lines.values())
            for line in list(self._lines.values()):
                crowded = len(self._lines) > config.max_conversations or size > MAX_CHARACTERS
                if not crowded and self._clock() - line.used < 60 * config.idle_minutes:
                    break
                if not line.lock.locked():
                    size -= self._lines.pop(line.id).size

    def _named(self, name: str) -> _Line | None:
        return next((line for line in reversed(self._lines.values()) if line.name == name), None)

    def _find(self, ask: Ask, cut: int, before: str, asked: str) -> _Line:
        owner = ask.user, ask.customer_id
        named = self._named(ask.name) if ask.name else None
        named = named if named and named.owner == owner else None
        if named and asked == named.asked:
            return named
        pool = filter(None, [named]) if ask.name else reversed(self._lines.values())
        known = [line for line in pool if before in line.states]
        # One that waits for this comes first: two customers may have said the very same things.
        for line in sorted(known, key=lambda line: line.tip != before):
            if before == line.tip or asked == line.asked:
                return line
        # A client that names its conversation may leave out the oldest messages.
        last = _essence(ask.history[cut - 1]) if cut else None
        if named and named.tip and named.answer and last == _essence(named.answer.message):
            named.states[before] = named.states.pop(named.tip)
            named.tip = before
            return named
        # An edited turn starts a conversation of its own, from the state before it.
        states = OrderedDict((before, line.states[before]) for line in known[:1])
        return _Line(ask.name, owner, states=states, sent=named.sent if named else frozenset())

    def _answer(self, line: _Line, ask: Ask, cut: int, before: str, asked: str) -> Answer:
        if line.answer and line.final == asked:
            line.tip = self._digest(ask, (*ask.history, line.answer.message))
            return line.answer
        conversation = self._resume(line, ask, cut, before)
        usage, writes = conversation.scratch[Usage], conversation.writes
        start = len(conversation.messages)
        spent = usage.prompt_tokens, usage.completion_tokens
        message = conversation.answer(ask.offer, salt=asked)
        answer = Answer(
            message,
            line.id,
            conversation.agent.name,
            tuple(conversation.messages[start:]),
            usage.prompt_tokens - spent[0],
            usage.completion_tokens - spent[1],
            conversation.hands_off or bool(conversation.state.hand_off),
            conversation.confidence,
        )
        self._record(line, conversation, simulated=ask.offer is None)
        with self._lock:
            line.tip = self._digest(ask, (*ask.history, message))
            line.states[line.tip] = conversation
            for digest in filter(line.states.__contains__, (before, line.tip)):
                line.states.move_to_end(digest)
            while len(line.states) > _STATES_KEPT:
                line.states.popitem(last=False)
            line.answer, line.size = answer, _size(conversation)
            line.final = asked if conversation.writes != writes else ""
            if ask.offer and ask.name:
                line.sent |= frozenset(conversation.writes)
            self.expire()
        return answer

    def _resume(self, line: _Line, ask: Ask, cut: int, before: str) -> ServedConversation:
        if state := line.states.get(before):
            conversation = state.fork()
            instructions = [m for m in ask.history[:cut] if m.role == "system"]
            conversation.hear([*instructions, *ask.history[cut:]])
        else:
            conversation = ServedConversation(self._desk, self.agent, ask.customer_id)
            conversation.hear(ask.history)
            if not ask.offer:
                conversation.forget_deeds()
        conversation.beyond_recall = line.sent - set(conversation.writes)
        return conversation

    def _record(self, line: _Line, conversation: ServedConversation, simulated: bool) -> None:
        try:
            self._journal.write(line.id, line.started_at, conversation, simulated)
            conversation.agent.agent.finish([conversation])
        except OSError as error:
            # The customer is still owed the answer, and the next turn writes the whole log again.
            log.warning("Could not save conversation %s: %s", line.id, error)

    def _digest(self, ask: Ask, messages: tuple[Message, ...]) -> str:
        # Instructions may hold the time of day, or say who the customer is. Only a name tells.
        kept = [_essence(m) for m in messages if m.role != "system" or not ask.name]
        encoded = msgspec.json.encode([ask.name, ask.user, ask.customer_id, kept], order="sorted")
        return hmac.new(self._desk.workspace.key, encoded, "sha256").hexdigest()


def _essence(message: Message) -> object:
    return message.role, message.content.strip(), message.calls, message.call_id, message.media


def _size(conversation: ServedConversation) -> int:
    messages = conversation.messages
    return sum(len(m.content) + sum(len(item.url) for item in m.media) for m in messages)
