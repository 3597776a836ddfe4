"""Puts the stand-ins into a text whose details have been found."""

from collections.abc import Callable
from typing import NamedTuple

from shopcorpus.privacy.fields import Field, escape
from shopcorpus.privacy.text import KEEP, Text
from shopcorpus.schemas.conversation import Span

StandIn = Callable[[str, str], str]
"""From a kind and a value."""


class Json(NamedTuple):
    original: str
    parts: list[tuple[Field, "Text | Json"]]


def written(text: Text | Json, stand_in: StandIn) -> tuple[str, list[Span]]:
    """The text with its stand-ins, and where they are."""
    if isinstance(text, Json):
        return _written_json(text, stand_in)
    original, done, length = text.original, 0, 0
    parts: list[str] = []
    spans = []
    for start, end, kind in sorted(text.finds):
        if kind != KEEP:
            new = stand_in(kind, original[start:end])
            parts += (original[done:start], new)
            length += start - done + len(new)
            spans.append(Span(length - len(new), length, kind))
            done = end
    return "".join(parts) + original[done:], spans


def _written_json(text: Json, stand_in: StandIn) -> tuple[str, list[Span]]:
    parts: list[tuple[str, str]] = []
    done = 0
    for field, inner in text.parts:
        if isinstance(inner, Text) and not inner.finds:
            continue
        value, inner_spans = written(inner, stand_in)
        if inner_spans:
            spell = escape if field.quoted else str
            # A number whose stand-in is none becomes a string.
            is_broken = (
                not field.quoted
                and field.value.isdigit()
                and not (value.isdigit() and value[0] != "0")
            )
            parts.append((text.original[done : field.start] + '"' * is_broken, ""))
            done = 0
            for span in inner_spans:
                parts.append((spell(value[done : span.start]), ""))
                parts.append((spell(value[span.start : span.end]), span.kind))
                done = span.end
            parts.append((spell(value[done:]) + '"' * is_broken, ""))
            done = field.end
    spans, length = [], 0
    for part, kind in parts:
        if kind:
            spans.append(Span(length, length + len(part), kind))
        length += len(part)
    return "".join(part for part, _ in parts) + text.original[done:], spans
