"""OpenTelemetry spans and log records, as OTLP JSON or as Python's console exporter prints them."""

import re
from base64 import b64decode
from collections.abc import Iterator
from functools import partial
from typing import Any

from shopcorpus.ingest.readers.logs.dialects import decoded, pick
from shopcorpus.ingest.traces.reading import trace_reader
from shopcorpus.ingest.traces.spans import PATHS, Feedback, Span

_LEVEL = re.compile(r"(resource|scope)(Spans|Logs)|spans|logRecords|batches")
_NUMBERED = re.compile(
    r"(gen_ai\.prompt|gen_ai\.completion|llm\.(?:input_messages|output_messages|tools|request\.functions))\.(\d.*)"
)
_PADDING = ("message", "tool_call", "message_content", "tool")
"""OpenInference puts these between a list and each item's fields."""
_EVENT = re.compile(r"gen_ai\.(?:(system|user|assistant|tool)\.message|choice)")


def _records(value: Any) -> Iterator[dict[str, Any]]:
    if pick(value, "traceId", "context.trace_id", "eventName", "event_name", "observed_timestamp"):
        yield value
    for level in filter(_LEVEL.fullmatch, value) if isinstance(value, dict) else ():
        for inner in value[level] if isinstance(value[level], list) else ():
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
    flat = plain if isinstance(plain := _plain(record.get("attributes")), dict) else {}
    trees: dict[str, Any] = {}
    for key, value in flat.items():
        if match := _NUMBERED.fullmatch(key):
            *path, last = match[1], *(step for step in match[2].split(".") if step not in _PADDING)
            branch = trees
            for step in path:
                if not isinstance(branch := branch.setdefault(step, {}), dict):
                    raise ValueError(f"the attribute {key[:60]} is inside another")
            branch[last] = value
    return flat | {k: _listed(v) for k, v in trees.items()}


def _listed(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    if all(map(str.isdecimal, tree)):
        return [_listed(tree[key]) for key in sorted(tree, key=int)]
    return tree.get("json_schema") or {key: _listed(inner) for key, inner in tree.items()}


def _id(record: dict[str, Any], *paths: str) -> str:
    """Protobuf's own JSON writes ids in base64."""
    text = str(pick(record, *paths) or "").strip()
    return b64decode(text).hex() if text.endswith("=") else text.removeprefix("0x")


def _spans(value: Any) -> Iterator[Span | Feedback]:
    for record in _records(value):
        attributes = {"name": record.get("name")} | _attributes(record)
        settings = decoded(attributes.get("llm.invocation_parameters"))
        start = pick(record, "startTimeUnixNano", "start_time")
        status = pick(record, "status.code", "status.status_code")
        span = Span.of(
            "otel",
            attributes | {"llm.invocation_parameters.tools": pick(settings, "tools")},
            id=_id(record, "spanId", "context.span_id", "span_id"),
            trace=_id(record, "traceId", "context.trace_id", "trace_id"),
            parent=_id(record, "parentSpanId", "parent_id"),
            time=start,
            failed=status in (2, "ERROR", "STATUS_CODE_ERROR"),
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
        target = found("gen_ai.response.id") or span.id
        value = found("gen_ai.evaluation.score.value", "gen_ai.evaluation.score.label")
        yield Feedback.of(target, found("gen_ai.evaluation.name"), value)
    elif match := _EVENT.fullmatch(name):
        body = _plain(event.get("body")) or found("gen_ai.event.content") or _attributes(event)
        body = body if isinstance(body := decoded(body), dict) else {"content": body}
        if match[1] and body.keys() & {"content", "tool_calls"}:
            yield part(input=[{"role": match[1], "tool_call_id": body.get("id")} | body])
        elif not pick(body, "index"):
            yield part(output=body.get("message"))
    elif name.startswith("gen_ai."):
        yield part(**{key: found(*PATHS["otel"][key]) for key in ("prompt", "input", "output")})


READER = trace_reader(
    "otel",
    lambda source: any("attributes" in r for v in source.peek() for r in _records(v)),
    _spans,
)
