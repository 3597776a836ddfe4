"""Langfuse: traces, observations and scores, from the API, the UI or blob storage."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from shopcorpus.ingest.dates import parse_time
from shopcorpus.ingest.mentions import addresses_of
from shopcorpus.ingest.readers.logs.chats import first_records
from shopcorpus.ingest.readers.logs.dialects import KEYS, decoded, pick
from shopcorpus.ingest.traces.reading import trace_reader
from shopcorpus.ingest.traces.spans import Feedback, Span

_TRACE_FIELDS = {"userid", "sessionid", "projectid", "htmlpath", "bookmarked", "release", "tags"}
_NO_SCORES = {"input", "output", "tags", "tracetags", "scores", "toolcalls", "toolcallnames"}
_plain = lru_cache(1024)(lambda key: "".join(filter(str.isalnum, key)).lower())


def _records(value: Any) -> Iterator[dict[str, Any]]:
    """Each export spells the names of fields in its own way."""
    if not isinstance(value, dict):
        return
    if "id" in value:
        yield value | {_plain(key): inner for key, inner in value.items()}
    for key in ("data", "trace", "traces", "observations", "scores"):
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
        trace, session = str(record.get("traceid") or ""), str(record.get("sessionid") or "")
        if "type" not in record and ("value" in record or "stringvalue" in record):
            target = str(record.get("observationid") or trace or session)
            word = record.get("stringvalue")
            yield Feedback.of(target, record.get("name"), word or record.get("value"), record)
            continue
        metadata = decoded(record.get("metadata"))
        attributes = decoded(pick(metadata, "attributes"))
        kind = {"GENERATION": "model", "TOOL": "tool"}.get(str(record.get("type")).upper(), "")
        yield Span(
            id=str(record["id"]) if trace else f"trace {record['id']}",
            trace=trace or str(record["id"]),
            parent=str(record.get("parentobservationid") or ""),
            kind=kind,
            name=str(record.get("name") or ""),
            time=parse_time(pick(record, "starttime", "timestamp")),
            session=session or str(pick(metadata, "thread_id", "conversation_id") or ""),
            user=str(record.get("userid") or ""),
            model=str(pick(record, "model", "providedmodelname") or ""),
            prompt=pick(attributes, "gen_ai.system_instructions"),
            input=record.get("input"),
            output=record.get("output"),
            tools=pick(metadata, "tools")
            or pick(attributes, *KEYS["span_tools"])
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
            yield from (Feedback.of(str(row["id"]), name, v) for v in values if type(v) is not dict)


READER = trace_reader(
    "langfuse",
    lambda source: any(_is_ours(r) for v in first_records(source) for r in _records(v)),
    _spans,
)
