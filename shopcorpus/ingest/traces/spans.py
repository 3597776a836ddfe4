"""What the readers of traces give, and how it is gathered by trace."""

import tomllib
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from msgspec import Struct

from shopcorpus.ingest.dates import parse_time
from shopcorpus.ingest.readers.logs.dialects import pick
from shopcorpus.ingest.readers.logs.messages import score_of
from shopcorpus.ingest.readers.logs.spelling import keyword
from shopcorpus.schemas.conversation import Score

_TABLES = tomllib.loads(Path(__file__).with_name("platforms.toml").read_text(encoding="utf-8"))
PATHS = {name: {f: paths.split() for f, paths in table.items()} for name, table in _TABLES.items()}
_MODELS = ("generation", "llm", "chat", "generate_content", "text_completion")
_KINDS = dict.fromkeys(_MODELS, "model") | dict.fromkeys(("tool", "execute_tool", "score"), "tool")
_TEXTS = ("id", "trace", "parent", "name", "session", "user", "model", "call_id", "response")


class Span(Struct, kw_only=True, gc=False):
    """One step of a trace. Its input, output and tools are as the export has them."""

    id: str
    trace: str
    parent: str = ""
    kind: str = ""
    """`model`, `tool`, or nothing for any other step."""
    name: str = ""
    time: datetime | None = None
    session: str = ""
    user: str = ""
    model: str = ""
    prompt: Any = None
    input: Any = None
    output: Any = None
    tools: Any = None
    call_id: str = ""
    response: str = ""
    """The id of the model's response, by which feedback may name it."""
    addresses: tuple[str, ...] = ()
    """The e-mail addresses in its metadata, by which an erasure finds its dialogue."""
    failed: bool = False
    is_part: bool = False
    """Whether it only adds to the span of this id, as an event does."""
    source: str = ""
    line: int = 0

    @classmethod
    def of(cls, platform: str, record: dict[str, Any], **known: Any) -> Self:
        """By the platform's paths, but for the fields that its reader has worked out."""
        paths = PATHS[platform].items()
        found: dict[str, Any] = {f: pick(record, *at) or record.get(at[0]) for f, at in paths}
        found |= known
        found |= {field: str(found.get(field) or "").strip() for field in _TEXTS}
        kind = keyword(str(found["kind"] or "llm" * bool(found["model"])))
        found["kind"], found["time"] = _KINDS.get(kind, ""), parse_time(found["time"])
        return cls(**found)


class Feedback(Struct, gc=False):
    id: str
    """The id of a span, a trace or a session."""
    score: Score
    time: str = ""
    is_summary: bool = False
    """Whether it is a mean, which gives way to the scores themselves."""
    source: str = ""
    line: int = 0

    @classmethod
    def of(cls, target: object, name: object, value: object, record: Any = None) -> Self:
        time = record and (record.get("timestamp") or record.get("created_at"))
        return cls(str(target or "").strip(), score_of(name, value), str(time or ""))


def whole(spans: Iterable[Span]) -> dict[str, Span]:
    """By id, each with its parts. Of two copies, as in exports that overlap, the later counts."""
    found: dict[str, Span] = {}
    parts: dict[str, list[Span]] = defaultdict(list)
    for span in spans:
        if span.is_part:
            parts[span.id].append(span)
        elif span.output is not None or span.id not in found or found[span.id].output is None:
            found[span.id] = span
    for id_, own in parts.items():
        span, own = found.setdefault(id_, own[0]), [p for p in own if p.source == own[0].source]
        inputs = [part.input for part in own if part.input]
        span.kind = span.kind or "model" * bool(inputs)
        span.prompt = span.prompt or next((part.prompt for part in own if part.prompt), None)
        span.input = (inputs[0] if len(inputs) == 1 else inputs) or span.input
        span.output = next((part.output for part in own if part.output), span.output)
    return found
