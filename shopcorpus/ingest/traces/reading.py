"""Reading an export of traces: gather each trace, leave out its side calls, and join the rest."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from shopcorpus.ingest.reader import Reader, ReadOptions, convert
from shopcorpus.ingest.readers.logs.chats import records_of
from shopcorpus.ingest.source import Source
from shopcorpus.ingest.traces.calls import Candidate, Trace, is_json, left_out
from shopcorpus.ingest.traces.feedback import Scores
from shopcorpus.ingest.traces.marks import mark
from shopcorpus.ingest.traces.spans import Feedback, Span, whole
from shopcorpus.ingest.traces.spool import Spool
from shopcorpus.ingest.traces.stitching import Stitcher
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.row import Reject, Row

Spans = Callable[[Any], Iterable[Span | Feedback]]
_SIDE = "a side call, such as a router's, a guardrail's or a summary's"


class _Call(Struct, gc=False):
    """What is needed of a candidate to judge it."""

    place: int
    family: int
    session: str
    reply: bytes
    steps: tuple[bytes, ...]
    """The replies in its history, in this trace."""
    question: int
    """Its last customer's message, and whose that is."""
    minute: int
    is_spoken: bool
    is_opening: bool
    is_shown: bool
    is_chore: bool
    is_code: bool
    merit: tuple[bool, bool, int, int]
    source: str
    line: int | None


def trace_reader(name: str, detect: Callable[[Source], bool], spans_of: Spans) -> Reader:
    # It leaves out chats with one side by itself, and late feedback looks like one.
    read = partial(_read_traces, name, spans_of)
    return Reader(name=name, detect=detect, read=read, allowed=("one-side",))


def _read_traces(
    platform: str, spans_of: Spans, sources: Sequence[Source], options: ReadOptions
) -> Iterator[Row]:
    scores, judge = Scores(partial(options.row_id, platform)), _Judge()
    with closing(Spool[Candidate]()) as waiting, Stitcher(platform, options) as stitcher:
        with closing(Spool[Span]()) as spool:
            traces: dict[str, list[int]] = defaultdict(list)
            for source in sources:
                for found in _read(source, spans_of):
                    if isinstance(found, Reject):
                        yield found
                    elif isinstance(found[1], Feedback):
                        scores.add(found[1], source.name, found[0])
                    else:
                        span = found[1]
                        span.source, span.line = source.name, found[0]
                        if span.parent and not (span.kind or span.is_part):
                            span.input = span.output = None
                        traces[span.trace].append(spool.put(span))
                        scores.seen(span)
            while traces:
                spans = whole(map(spool.get, traces.pop(next(reversed(traces)))))
                made = list(Trace(spans, platform, options).candidates())
                yield from (row for row in made if isinstance(row, Reject))
                judge.add([(c, waiting.put(c)) for c in made if isinstance(c, Candidate)])
        for kept, others in judge.verdicts():
            yield from (left_out(_SIDE, call.source, call.line) for call in others)
            for call in kept:
                candidate = waiting.get(call.place)
                chat = candidate.chat
                if candidate.is_code and is_json(chat.messages[-1].content):
                    reason = "the reply is JSON, and the trace does not say what the customer saw"
                    yield Reject.of("ingest", reason, chat.source, chat.line)
                else:
                    chat = _signed(chat) if call is kept[-1] else chat
                    stitcher.add(scores.on_turns(chat), candidate.session)
        del judge
        for row in stitcher.dialogues():
            if isinstance(row, Dialogue) and all(m.role != "user" for m in row.messages):
                yield left_out("no customer took part", row.source, row.line)
            else:
                yield scores.on_session(row) if isinstance(row, Dialogue) else row
    yield from scores.late()


def _read(source: Source, spans_of: Spans) -> Iterator[tuple[int, Span | Feedback] | Reject]:
    def make(value: Any, line: int) -> list[tuple[int, Span | Feedback]]:
        found = [(line, span) for span in spans_of(value)]
        if not found and not (isinstance(value, dict) and [] in value.values()):  # An empty page.
            raise ValueError("the record is no trace, span or score")
        return found

    for made in convert(source, records_of(source), object, make):
        yield from [made] if isinstance(made, Reject) else made


def _signed(chat: Dialogue) -> Dialogue:
    """Feedback on a trace as a whole is on its last reply."""
    messages = list(chat.messages)
    at = max(at for at, message in enumerate(messages) if message.origins)
    origins = tuple(dict.fromkeys((*messages[at].origins, *chat.origins)))
    messages[at] = replace(messages[at], origins=origins)
    return replace(chat, messages=tuple(messages))


class _Judge:
    """A reply that comes back in a later request's history was said to a customer, and so are
    the others that its prompt gives. Other calls are judged by their looks and their company."""

    def __init__(self) -> None:
        self._traces: list[list[_Call]] = []
        self._heard: set[bytes] = set()

    def add(self, trace: list[tuple[Candidate, int]]) -> None:
        calls: list[_Call] = []
        replies: set[bytes] = set()
        for candidate, place in trace:
            chat = candidate.chat
            scope = candidate.session or chat.customer_id or ""
            *earlier, reply = (mark(m, scope) for m in chat.messages if m.role == "assistant")
            asked = [message for message in chat.messages if message.role == "user"]
            self._heard.update(earlier)
            call = _Call(
                place,
                hash(candidate.family),
                candidate.session,
                reply,
                tuple(replies.intersection(earlier)),
                hash((scope, asked[-1].content if asked else "")),
                int(chat.started_at.timestamp() // 60) if chat.started_at else 0,
                chat.messages[-1].role == "assistant" and not chat.messages[-1].calls,
                len(asked) == 1,
                candidate.is_shown,
                candidate.is_chore,
                candidate.is_code,
                (not candidate.is_root, bool(chat.tools), len(chat.messages), place),
                chat.source,
                chat.line,
            )
            calls.append(call)
            replies.add(reply)
        self._traces += [calls] if calls else []

    def verdicts(self) -> Iterator[tuple[list[_Call], list[_Call]]]:
        """Each trace's turns, and its side calls."""
        calls = [call for trace in self._traces for call in trace]
        talking = {call.family for call in calls if call.is_spoken and self._is_heard(call)}
        sessions = {call.session for call in calls if call.family in talking} - {""}
        answered = {(call.question, call.minute) for call in calls if call.family in talking}

        def rank(call: _Call) -> tuple[object, ...]:
            is_heard = call.is_spoken and self._is_heard(call)
            looks = not call.is_code, not call.is_chore
            return (
                call.is_shown,
                is_heard,
                call.family in talking,
                looks,
                call.is_spoken,
                call.merit,
            )

        def is_turn(call: _Call, company: int) -> bool:
            if call.family in talking or self._is_heard(call):
                return True
            if call.is_code or (call.is_chore and not (call.is_shown and company > 1)):
                return False
            is_twin = any((call.question, call.minute + gap) in answered for gap in (-1, 0, 1))
            return not is_twin and not (call.is_opening and call.session in sessions)

        for trace in reversed(self._traces):
            best = max(trace, key=rank)
            kept: list[_Call] = []
            others: list[_Call] = []
            is_dialogue = is_turn(best, len(trace))
            for call in trace:
                is_own = call.family == best.family or call.reply in best.steps
                (kept if is_dialogue and is_own else others).append(call)
            yield kept, others

    def _is_heard(self, call: _Call) -> bool:
        return call.reply in self._heard and not call.is_code
