"""LangSmith: runs, flat or nested, and their feedback, from the SDK, the API or a bulk export."""

from collections.abc import Iterator
from typing import Any

from shopcorpus.ingest.dates import parse_time
from shopcorpus.ingest.mentions import addresses_of
from shopcorpus.ingest.readers.logs.chats import first_records
from shopcorpus.ingest.readers.logs.dialects import decoded, pick
from shopcorpus.ingest.traces.reading import trace_reader
from shopcorpus.ingest.traces.spans import Feedback, Span


def _spans(run: Any, trace: str = "", parent: str = "") -> Iterator[Span | Feedback]:
    if not isinstance(run, dict):
        return
    if "run_id" in run and "key" in run:
        yield Feedback.of(str(run["run_id"]), run["key"], pick(run, "score", "value"), run)
    elif "run_type" in run and "id" in run:
        id_, extra = str(run["id"]), decoded(run.get("extra"))
        trace = str(run.get("trace_id") or trace or run.get("parent_run_id") or id_)
        # A run's own `session_id` is its project's.
        metadata = pick(extra, "metadata") or decoded(run.get("metadata"))
        yield Span(
            id=id_,
            trace=trace,
            parent=str(run.get("parent_run_id") or parent),
            kind={"llm": "model", "tool": "tool"}.get(str(run["run_type"]), ""),
            name=str(run.get("name") or ""),
            time=parse_time(run.get("start_time")),
            session=str(pick(metadata, "thread_id", "session_id", "conversation_id") or ""),
            user=str(pick(metadata, "user_id", "customer_id") or ""),
            model=str(
                pick(metadata, "ls_model_name") or pick(extra, "invocation_params.model") or ""
            ),
            input=run.get("inputs"),
            output=run.get("outputs"),
            tools=pick(extra, "invocation_params.tools", "invocation_params.functions"),
            addresses=addresses_of(metadata),
            failed=bool(run.get("error")),
        )
        summary = decoded(run.get("feedback_stats"))
        for name, stats in summary.items() if isinstance(summary, dict) else ():
            words = pick(stats, "values")
            mean = pick(stats, "avg") if isinstance(stats, dict) else stats
            for value in words if mean is None and isinstance(words, dict) else [mean]:
                yield Feedback.of(id_, name, value)._replace(is_summary=True)
        parent = id_
    for key in ("runs", "child_runs", "feedback"):
        for inner in run[key] if isinstance(run.get(key), list) else ():
            yield from _spans(inner, trace, parent)


def _is_ours(record: Any) -> bool:
    keys = set(pick(record, "runs.0") or record)
    return keys >= {"run_type", "id"} or keys >= {"run_id", "key", "score"}


READER = trace_reader("langsmith", lambda source: any(map(_is_ours, first_records(source))), _spans)
