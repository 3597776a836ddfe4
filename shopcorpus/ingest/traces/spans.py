"""What the readers of traces give, and how it is gathered by trace."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple, Self

from msgspec import Struct
from msgspec.structs import replace

from shopcorpus.schemas.conversation import Score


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


class Feedback(NamedTuple):
    target: str
    """The id of a span, a trace or a session."""
    score: Score
    time: str = ""
    is_summary: bool = False
    """Whether it is a mean, which gives way to the scores themselves."""

    @classmethod
    def of(cls, target: str, name: object, value: object, record: Any = None) -> Self:
        text = f"{value:g}" if isinstance(value, float) else "" if value is None else str(value)
        text = text.lower() if text in ("True", "False") else text
        time = record and (record.get("timestamp") or record.get("created_at"))
        return cls(target, Score(str(name or "score"), text), str(time or ""))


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
        span, own = found.get(id_, own[0]), [p for p in own if p.source == own[0].source]
        inputs = [part.input for part in own if part.input]
        found[id_] = replace(
            span,
            kind=span.kind or "model" * bool(inputs),
            prompt=span.prompt or next((part.prompt for part in own if part.prompt), None),
            input=(inputs[0] if len(inputs) == 1 else inputs) or span.input,
            output=next((part.output for part in own if part.output), span.output),
        )
    return found
