"""Langfuse: traces, observations and scores, from the API, the UI or blob storage."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from shopcorpus.ingest.mentions import addresses_of
from shopcorpus.ingest.readers.logs.chats import first_records
from shopcorpus.ingest.readers.logs.dialects import decoded, pick
from shopcorpus.ingest.traces.reading import trace_reader
from shopcorpus.ingest.traces.spans import PATHS, Feedback, Span

_TRACE_FIELDS = {"userid", "sessionid", "projectid", "htmlpath", "bookmarked", "release", "tags"}
_NO_SCORES = {"input", "output", "tags", "tracetags", "scores", "toolcalls", "toolcallnames"}
_plain = lru_cache(1024)(lambda key: "".join(filter(str.isalnum, key)).lower())


def _records(value: Any) -> Iterator[dict[str, Any]]:
    """Each export spells the names of fields in its own way."""
    if not isinstance(value, dict):
        return
    if "id" in value:
        yield value | {_plain(key): inner for key, inner in value.items()}
    for key in ("data", "trace", "traces", "observations", "scores", "corrections"):
        for inner in value[key] if isinstance(value.get(key), list) else [value.get(key)]:
            owner = {"traceId": pick(value, "trace.id", "id")} if key == "observations" else {}
            yield from _records(owner | inner if isinstance(inner, dict) else None)


def _is_ours(record: dict[str, Any]) -> bool:
    if "traceid" in record:
        return record.keys() >= {"type", "input"} or record.keys() >= {"name", "value", "source"}
    has_fields = "timestamp" in record and len(_TRACE_FIELDS & record.keys()) > 1
    return record.keys() >= {"input", "output"} and (has_fields or "observations" in record)


def _spans(value: Any) -> Iterator[Span | Feedback]:
    for record in _records(value):
        if "type" not in record and ("value" in record or "stringvalue" in record):
            target = pick(record, "observationid", "traceid", "sessionid")
            name, said = record.get("name"), pick(record, "stringvalue", "value")
            if record.get("datatype") == "CORRECTION":  # A reviewer has rewritten the reply.
                name, said = "correct", False
            yield Feedback.of(target, name, said, record)
            continue
        metadata = record["metadata"] = decoded(record.get("metadata"))
        attributes = decoded(pick(metadata, "attributes"))
        yield Span.of(
            "langfuse",
            record,
            id=record["id"] if record.get("traceid") else f"trace {record['id']}",
            prompt=pick(attributes, *PATHS["otel"]["prompt"]),
            tools=pick(metadata, "tools")
            or pick(attributes, *PATHS["otel"]["tools"])
            or pick(decoded(record.get("modelparameters")), "tools"),
            addresses=addresses_of(metadata),
            failed=record.get("level") == "ERROR",
        )
        if "observations" not in value and "id" in value:
            yield from _score_columns(value)


def _score_columns(row: dict[str, Any]) -> Iterator[Feedback]:
    """The UI's exports have a column for each score, which holds a list of its values."""
    for name, cell in row.items():
        if _plain(name) not in _NO_SCORES and isinstance(values := decoded(cell), list):
            yield from (Feedback.of(row["id"], name, v) for v in values if type(v) is not dict)


READER = trace_reader(
    "langfuse",
    lambda source: any(_is_ours(r) for v in first_records(source) for r in _records(v)),
    _spans,
)
