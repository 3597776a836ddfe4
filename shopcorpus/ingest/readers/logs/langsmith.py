"""LangSmith: runs, flat or nested, and their feedback, from the SDK, the API or a bulk export."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from shopcorpus.ingest.mentions import addresses_of
from shopcorpus.ingest.readers.logs.chats import has_keys
from shopcorpus.ingest.readers.logs.dialects import decoded, pick
from shopcorpus.ingest.source import Source
from shopcorpus.ingest.traces.reading import trace_reader
from shopcorpus.ingest.traces.spans import Feedback, Span


def _spans(run: Any) -> Iterator[Span | Feedback]:
    if not isinstance(run, dict):
        return
    above = {}
    if "run_id" in run and "key" in run:
        yield Feedback.of(run["run_id"], run["key"], pick(run, "score", "value"), run)
    elif "run_type" in run and "id" in run:
        extra = decoded(run.get("extra"))
        metadata = pick(extra, "metadata") or decoded(run.get("metadata"))
        run = run | {"extra": extra, "metadata": metadata}
        span = Span.of(
            "langsmith", run, addresses=addresses_of(metadata), failed=bool(run.get("error"))
        )
        yield span
        summary = decoded(run.get("feedback_stats"))
        for name, stats in summary.items() if isinstance(summary, dict) else ():
            words = pick(stats, "values")
            mean = pick(stats, "avg") if isinstance(stats, dict) else stats
            for value in words if mean is None and isinstance(words, dict) else [mean]:
                yield replace(Feedback.of(span.id, name, value), is_summary=True)
        above = {"trace_id": span.trace, "parent_run_id": span.id}
    for key in ("runs", "child_runs", "feedback"):
        for inner in run[key] if isinstance(run.get(key), list) else ():
            yield from _spans(inner | above if isinstance(inner, dict) else None)


def _detect(source: Source) -> bool:
    is_page = any(pick(record, "runs.0.run_type") for record in source.peek())
    return is_page or has_keys(source, ("run_type id", "run_id key score"))


READER = trace_reader("langsmith", _detect, _spans)
