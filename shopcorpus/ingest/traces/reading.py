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
from shopcorpus.schemas.row import Reject, Row

Spans = Callable[[Any], Iterable[Span | Feedback]]
_SIDE = "a side call, such as a router's, a guardrail's or a summary's, or a call's second record"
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
    with closing(Stitcher(platform, options)) as stitcher, closing(Spool(Candidate)) as waiting:
        before: dict[str, str] = {}
        for made in _traces(platform, spans_of, sources, options, scores):
            yield from (row for row in made if isinstance(row, Reject))
            calls = [call for call in made if isinstance(call, Candidate)]
            before.update(call.link for call in calls if all(call.link))
            judge.add([(call, waiting.put(call)) for call in calls])
        firsts = _firsts(before)
        for kept, others in judge.verdicts():
            yield from (left_out(_SIDE, waiting.get(place).chat) for place in others)
            for place in kept:
                call = waiting.get(place)
                chat = _signed(call.chat) if place == kept[-1] else call.chat
                if call.is_code and is_json(chat.messages[-1].content):
                    yield left_out(_JSON, chat, "ingest")
                else:
                    session = call.session or firsts.get(call.link[0], "")
                    stitcher.add(scores.on_turns(chat), session)
        waiting.close()
        del judge
        for row in stitcher.dialogues():
            if isinstance(row, Dialogue) and all(m.role != "user" for m in row.messages):
                yield left_out("no customer took part", row)
            else:
                yield scores.on_session(row) if isinstance(row, Dialogue) else row
    yield from scores.late()


def _firsts(before: dict[str, str]) -> dict[str, str]:
    """The response that each chain of responses began with, which serves as its session."""
    after = defaultdict(list)
    for own, previous in before.items():
        after[previous].append(own)
    chains = [(first, first) for first in after if first not in before]
    for own, first in chains:
        chains += ((later, first) for later in after[own])
    return dict(chains)


def _traces(
    platform: str, spans_of: Spans, sources: Sequence[Source], options: ReadOptions, scores: Scores
) -> Iterator[list[Candidate | Reject]]:
    """The calls of each trace, whose spans may lie anywhere in the files."""
    traces: dict[str, list[int]] = defaultdict(list)
    with closing(Spool(Span)) as spool:
        for source in sources:
            make = partial(_placed, spans_of, source.name)
            for found in convert(source, records_of(source), object, make):
                if isinstance(found, Reject):
                    yield [found]
                    continue
                for span in found:
                    scores.add(span)
                    if isinstance(span, Span):
                        if span.parent and not (span.kind or span.is_part):
                            span.input = span.output = None  # Only its place in the trace matters.
                        traces[span.trace].append(spool.put(span))
        for places in traces.values():
            yield list(Trace(whole(map(spool.get, places)), platform, options).candidates())


def _placed(spans_of: Spans, source: str, value: Any, line: int) -> list[Span | Feedback]:
    found = [replace(span, source=source, line=line) for span in spans_of(value)]
    msgspec.json.encode(found)  # Half of a surrogate pair is no character, and is refused here.
    if not found and not (isinstance(value, dict) and [] in value.values()):  # An empty page.
        raise ValueError("the record is no trace, span or score")
    return found


def _signed(chat: Dialogue) -> Dialogue:
    """Feedback on a trace as a whole is on its last reply."""
    messages = list(chat.messages)
    at = max(at for at, message in enumerate(messages) if message.origins)
    origins = tuple(dict.fromkeys((*messages[at].origins, *chat.origins)))
    messages[at] = replace(messages[at], origins=origins)
    return replace(chat, messages=tuple(messages))
