"""The logs of requests that Braintrust, Helicone and LiteLLM export."""

from collections.abc import Iterator
from typing import Any

from shopcorpus.ingest.mentions import addresses_of
from shopcorpus.ingest.readers.logs.chats import has_keys
from shopcorpus.ingest.readers.logs.dialects import decoded, pick
from shopcorpus.ingest.traces.reading import trace_reader
from shopcorpus.ingest.traces.spans import Feedback, Span


def _spans(row: Any) -> Iterator[Span | Feedback]:
    if pick(row, "request_id", "id"):
        row = {key: decoded(cell) for key, cell in row.items()}
        addresses = addresses_of(pick(row, "metadata", "request_properties"))
        failed = bool(pick(row, "error", "error_str", "response_body.error"))
        yield (span := Span.of("requests", row, addresses=addresses, failed=failed))
        scores = row["scores"] if isinstance(row.get("scores"), dict) else {}
        for name, value in ({"feedback": row.get("feedback_rating")} | scores).items():
            yield Feedback.of(span.id if span.kind == "model" else span.trace, name, value)


_LAYOUTS = (
    "root_span_id span_attributes",
    "request_id request_body",
    "call_type messages response",
)
READER = trace_reader("requests", lambda source: has_keys(source, _LAYOUTS), _spans)
