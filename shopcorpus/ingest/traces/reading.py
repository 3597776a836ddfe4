"""Reading an export of traces: gather each trace, leave out its side calls, and join the rest."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from shopcorpus.ingest.reader import Reader, ReadOptions, convert
from shopcorpus.ingest.readers.logs.chats import records_of
from shopcorpus.ingest.source import Source
from shopcorpus.ingest.traces.calls import Candidate, Trace, is_json, left_out
from shopcorpus.ingest.traces.feedback import Scores
from shopcorpus.ingest.traces.judging import Judge
from shopcorpus.ingest.traces.spans import Feedback, Span, whole
from shopcorpus.ingest.traces.spool import Spool
from shopcorpus.ingest.traces.stitching import Stitcher
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.row import Reject, Row

Spans = Callable[[Any], Iterable[Span | Feedback]]
_SIDE = "a side call, such as a router's, a guardrail's or a summary's"
_JSON = "the reply is JSON, and the trace does not say what the customer saw"


def trace_reader(name: str, detect: Callable[[Source], bool], spans_of: Spans) -> Reader:
    # It leaves out chats with one side by itself, and late feedback looks like one.
    read = partial(_read_traces, name, spans_of)
    return Reader(name=name, detect=detect, read=read, allowed=("one-side",))


def _read_traces(
    platform: str, spans_of: Spans, sources: Sequence[Source], options: ReadOptions
) -> Iterator[Row]:
    """Dialogues come first, so that a preview shows those."""
    with closing(Spool(Reject)) as rejects:
        places = []
        for row in _rows(platform, spans_of, sources, options):
            if isinstance(row, Reject):
                places.append(rejects.put(row))
            else:
                yield row
        yield from map(rejects.get, places)


def _rows(
    platform: str, spans_of: Spans, sources: Sequence[Source], options: ReadOptions
) -> Iterator[Row]:
    scores, judge = Scores(partial(options.row_id, platform)), Judge()
    with Stitcher(platform, options) as stitcher:
        with closing(Spool(Candidate)) as waiting:
            for spans in _traces(sources, spans_of, scores):
                made = (
                    [spans]
                    if isinstance(spans, Reject)
                    else list(Trace(spans, platform, options).candidates())
                )
                yield from (row for row in made if isinstance(row, Reject))
                judge.add([(c, waiting.put(c)) for c in made if isinstance(c, Candidate)])
            for kept, others in judge.verdicts():
                yield from (left_out(_SIDE, call.source, call.line, call.id) for call in others)
                for call in kept:
                    candidate = waiting.get(call.place)
                    chat = _signed(candidate.chat) if call is kept[-1] else candidate.chat
                    if candidate.is_code and is_json(chat.messages[-1].content):
                        yield Reject.of(
                            "ingest", _JSON, chat.source, chat.line, row_id=stable_id(chat.id)
                        )
                    else:
                        stitcher.add(scores.on_turns(chat), candidate.session)
        del judge
        for row in stitcher.dialogues():
            if isinstance(row, Dialogue) and all(m.role != "user" for m in row.messages):
                yield left_out("no customer took part", row.source, row.line, row.id)
            else:
                yield scores.on_session(row) if isinstance(row, Dialogue) else row
    yield from scores.late()


def _traces(
    sources: Sequence[Source], spans_of: Spans, scores: Scores
) -> Iterator[dict[str, Span] | Reject]:
    """The spans of each trace, which may lie anywhere in the files."""
    traces: dict[str, list[int]] = defaultdict(list)
    with closing(Spool(Span)) as spool:
        for source in sources:
            for found in _read(source, spans_of):
                if isinstance(found, Reject):
                    yield found
                    continue
                line, span = found
                if isinstance(span, Feedback):
                    scores.add(span, source.name, line)
                    continue
                span.source, span.line = source.name, line
                if span.parent and not (span.kind or span.is_part):
                    span.input = span.output = None  # Only its place in the trace matters.
                traces[span.trace].append(spool.put(span))
                scores.seen(span)
        for places in traces.values():
            yield whole(map(spool.get, places))


def _read(source: Source, spans_of: Spans) -> Iterator[tuple[int, Span | Feedback] | Reject]:
    def make(value: Any, line: int) -> list[tuple[int, Span | Feedback]]:
        found = [(line, span) for span in spans_of(value)]
        msgspec.json.encode(found)  # Half of a surrogate pair is no character, and is refused here.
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
