"""Tells the calls that were a bot's turns from its side calls."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from shopcorpus.ingest.traces.calls import Candidate, is_json
from shopcorpus.ingest.traces.marks import mark


class _Call(Struct, gc=False):
    """What is needed of a candidate to judge it."""

    family: int
    session: str
    reply: bytes
    steps: tuple[bytes, ...]
    """The replies in its history, in this trace."""
    question: int
    """Its last customer's message, and whose that is."""
    minute: int
    is_spoken: bool
    turns: int
    """The customer's messages."""
    is_shown: bool
    is_chore: bool
    is_code: bool
    is_word: bool
    """Whether it answers a customer's message with what may be a label, or just a word."""
    merit: tuple[bool, bool, int, int]
    place: int


class Judge:
    """A reply that comes back in a later request's history was said to a customer, and so are
    the others that its prompt gives. Other calls are judged by their looks and their company."""

    def __init__(self) -> None:
        self._traces: list[list[_Call]] = []
        self._heard: set[bytes] = set()

    def add(self, trace: list[tuple[Candidate, int]]) -> None:
        calls: list[_Call] = []
        replies: set[bytes] = set()
        for candidate, place in trace:
            chat, last = candidate.chat, candidate.chat.messages[-1]
            scope = candidate.session or chat.customer_id or ""
            *earlier, reply = (mark(m, scope) for m in chat.messages if m.role == "assistant")
            asked = [message for message in chat.messages if message.role == "user"]
            self._heard.update(earlier)
            call = _Call(
                place=place,
                family=hash(candidate.family),
                session=candidate.session,
                reply=reply,
                steps=tuple(replies.intersection(earlier)),
                question=hash((scope, asked[-1].content if asked else "")),
                minute=int(chat.started_at.timestamp() // 60) if chat.started_at else 0,
                is_spoken=last.role == "assistant" and not last.calls,
                turns=len(asked),
                is_shown=candidate.is_shown,
                is_chore=candidate.is_chore,
                is_code=candidate.is_code,
                is_word=bool(candidate.is_code and asked) and not is_json(last.content.strip()),
                merit=(not candidate.is_root, bool(chat.tools), len(chat.messages), place),
            )
            calls.append(call)
            replies.add(reply)
        self._traces += [calls] if calls else []

    def verdicts(self) -> Iterator[tuple[list[int], list[int]]]:
        """The places of each trace's turns, and of its side calls."""
        calls = [call for trace in self._traces for call in trace]
        talking = {call.family for call in calls if call.is_spoken and self._is_heard(call)}
        sessions = {call.session for call in calls if call.family in talking} - {""}
        answered = {(call.question, call.minute) for call in calls if call.family in talking}
        kinds = Counter((call.family, call.is_code) for call in calls)
        worded = {call.question for call in calls if not call.is_code}

        def is_label(call: _Call, company: int) -> bool:
            is_habit = kinds[call.family, True] > max(1, kinds[call.family, False])
            return not call.is_word or company > 1 or is_habit or call.question in worded

        def rank(call: _Call) -> tuple[object, ...]:
            is_heard = call.is_spoken and self._is_heard(call)
            looks = not call.is_code, not call.is_chore, call.is_spoken
            return call.is_shown, is_heard, call.family in talking, looks, call.merit

        def is_turn(call: _Call, company: int) -> bool:
            if call.family in talking or self._is_heard(call):
                return True
            is_chore = call.is_chore and not (call.is_shown and company > 1)
            if is_chore or (call.is_code and is_label(call, company)):
                return False
            is_twin = any((call.question, call.minute + gap) in answered for gap in (-1, 0, 1))
            return not is_twin and not (call.turns == 1 and call.session in sessions)

        for trace in self._traces:
            # Two libraries, or a step and the one inside it, may record one call.
            by_merit = sorted(trace, key=lambda call: call.merit)
            fullest = {(call.question, call.turns, call.reply): call for call in by_merit}
            best = max(fullest.values(), key=rank)
            own = (c for c in fullest.values() if c.family == best.family or c.reply in best.steps)
            kept = {call.place for call in own} if is_turn(best, len(fullest)) else set()
            yield sorted(kept), [call.place for call in trace if call.place not in kept]

    def _is_heard(self, call: _Call) -> bool:
        return call.reply in self._heard and not call.is_code
