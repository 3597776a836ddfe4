"""OpenTelemetry spans and log records, as OTLP JSON or as Python's console exporter prints them."""

import re
from base64 import b64decode
from collections.abc import Iterator
from functools import partial
from typing import Any

from shopcorpus.ingest.dates import parse_time
from shopcorpus.ingest.readers.logs.dialects import KEYS, decoded, pick
from shopcorpus.ingest.traces.reading import trace_reader
from shopcorpus.ingest.traces.spans import Feedback, Span

_LEVELS = (
    "resourceSpans",
    "scopeSpans",
    "spans",
    "resourceLogs",
    "scopeLogs",
    "logRecords",
    "batches",
)
_NUMBERED = re.compile(
    r"(gen_ai\.prompt|gen_ai\.completion|llm\.(?:input_messages|output_messages|tools|request\.functions))\.(\d.*)"
)
_PADDING = ("message", "tool_call", "message_content", "tool")
"""OpenInference puts these between a list and each item's fields."""
_EVENT = re.compile(r"gen_ai\.(?:(system|user|assistant|tool)\.message|choice)")
_KINDS = dict.fromkeys(
    ("chat", "generate_content", "text_completion", "llm", "generation"), "model"
)


def _records(value: Any) -> Iterator[dict[str, Any]]:
    if pick(value, "traceId", "context.trace_id", "eventName", "event_name", "observed_timestamp"):
        yield value
    for level in _LEVELS if isinstance(value, dict) else ():
        for inner in value[level] if isinstance(value.get(level), list) else ():
            yield from _records(inner)


def _plain(value: Any) -> Any:
    """OTLP wraps each value in its type, and writes a map as a list of pairs."""
    if isinstance(value, list) and all(isinstance(pair, dict) and "key" in pair for pair in value):
        return {str(pair["key"]): _plain(pair.get("value")) for pair in value}
    if not isinstance(value, dict) or len(value) != 1 or not (kind := min(value)).endswith("Value"):
        return value
    if kind == "intValue":
        return int(str(value[kind]))
    inner = pick(value[kind], "values") or []
    return list(map(_plain, inner)) if kind == "arrayValue" else _plain(inner or value[kind])


def _attributes(record: dict[str, Any]) -> dict[str, Any]:
    """With numbered attributes, such as `gen_ai.prompt.0.role`, put together as lists."""
    flat, trees = _plain(record.get("attributes")), dict[str, Any]()
    for key, value in flat.items() if isinstance(flat, dict) else ():
        if match := _NUMBERED.fullmatch(key):
            *path, last = match[1], *(step for step in match[2].split(".") if step not in _PADDING)
            branch = trees
            for step in path:
                if not isinstance(branch := branch.setdefault(step, {}), dict):
                    raise ValueError(f"the attribute {key[:60]} is inside another")
            branch[last] = value
    return (flat if isinstance(flat, dict) else {}) | {k: _listed(v) for k, v in trees.items()}


def _listed(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    if all(map(str.isdecimal, tree)):
        return [_listed(tree[key]) for key in sorted(tree, key=int)]
    return tree.get("json_schema") or {key: _listed(inner) for key, inner in tree.items()}


def _id(record: dict[str, Any], *paths: str) -> str:
    """Protobuf's own JSON writes ids in base64."""
    text = str(pick(record, *paths) or "")
    return b64decode(text).hex() if text.endswith("=") else text.removeprefix("0x")


def _spans(value: Any) -> Iterator[Span | Feedback]:
    for record in _records(value):
        found = partial(pick, _attributes(record))
        trace = _id(record, "traceId", "context.trace_id", "trace_id")
        id_ = _id(record, "spanId", "context.span_id", "span_id")
        start = pick(record, "startTimeUnixNano", "start_time")
        kind = str(found(*KEYS["span_kind"]) or "llm" * bool(found(*KEYS["span_model"]))).lower()
        span = Span(
            id=id_,
            trace=trace,
            parent=_id(record, "parentSpanId", "parent_id"),
            kind="tool" if kind in ("tool", "execute_tool") else _KINDS.get(kind, ""),
            name=str(found("gen_ai.tool.name", "tool.name") or record.get("name") or ""),
            time=parse_time(start),
            session=str(found(*KEYS["span_session"]) or ""),
            user=str(found(*KEYS["span_user"]) or ""),
            model=str(found(*KEYS["span_model"]) or ""),
            prompt=found("gen_ai.system_instructions"),
            input=found(*KEYS["span_input"]),
            output=found(*KEYS["span_output"]),
            tools=found(*KEYS["span_tools"])
            or pick(decoded(found("llm.invocation_parameters")), "tools"),
            call_id=str(found("gen_ai.tool.call.id") or ""),
            response=str(found("gen_ai.response.id") or ""),
            failed=pick(record, "status.code", "status.status_code")
            in (2, "ERROR", "STATUS_CODE_ERROR"),
        )
        is_span = bool(start) or "name" in record
        events = record.get("events") if is_span else [record]
        yield from [span] if is_span else []
        for event in events if isinstance(events, list) else ():
            yield from _event(event, span) if isinstance(event, dict) else ()


def _event(event: dict[str, Any], span: Span) -> Iterator[Span | Feedback]:
    """What an event adds to its span."""
    found = partial(pick, _attributes(event))
    name = str(pick(event, "eventName", "event_name") or found("event.name") or event.get("name"))
    part = partial(Span, id=span.id, trace=span.trace, is_part=True)
    if name == "gen_ai.evaluation.result":
        target = str(found("gen_ai.response.id") or span.id)
        value = found("gen_ai.evaluation.score.value", "gen_ai.evaluation.score.label")
        yield Feedback.of(target, found("gen_ai.evaluation.name"), value)
    elif match := _EVENT.fullmatch(name):
        body = decoded(
            _plain(event.get("body")) or found("gen_ai.event.content") or _attributes(event)
        )
        body = body if isinstance(body, dict) else {"content": body}
        if match[1] and body.keys() & {"content", "tool_calls"}:
            yield part(input=[{"role": match[1], "tool_call_id": body.get("id")} | body])
        elif not pick(body, "index"):
            yield part(output=body.get("message"))
    elif name.startswith("gen_ai."):
        yield part(
            prompt=found("gen_ai.system_instructions"),
            input=found(*KEYS["span_input"]),
            output=found(*KEYS["span_output"]),
        )


READER = trace_reader(
    "otel",
    lambda source: any("attributes" in r for v in source.peek() for r in _records(v)),
    _spans,
)
