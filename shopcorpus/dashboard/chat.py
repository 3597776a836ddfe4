"""A conversation, laid out for reading."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from shopcorpus.schemas.conversation import Message

_HEADING = re.compile(r"(?m)^#{1,2} (.+)$")


class Piece(NamedTuple):
    text: str
    stand_in: str
    """The kind of detail that it replaced, if any."""
    is_match: bool


def pieces(message: Message, terms: Sequence[str] = ()) -> Iterator[Piece]:
    """Its text, cut where a stand-in or a term that was searched for starts or ends."""
    text = message.content
    patterns = (r"\s+".join(map(re.escape, term.split())) for term in terms)
    matches = [m.span() for pattern in patterns for m in re.finditer(pattern, text, re.IGNORECASE)]
    kinds, is_match = [""] * len(text), [False] * len(text)
    for span in message.stand_ins:
        kinds[span.start : span.end] = [span.kind] * len(text[span.start : span.end])
    for start, end in matches:
        is_match[start:end] = [True] * (end - start)
    start = 0
    for at in range(1, len(text) + 1):
        if at == len(text) or (kinds[at], is_match[at]) != (kinds[start], is_match[start]):
            yield Piece(text[start:at], kinds[start], is_match[start])
            start = at


def headings(text: str) -> list[str]:
    """What a system message holds: its rules, and the title of each passage."""
    return [heading.partition(" (")[0] for heading in _HEADING.findall(text)]


def indented(text: str) -> str:
    """A tool's result, which is JSON unless a log says otherwise."""
    try:
        return msgspec.json.format(text)
    except (msgspec.DecodeError, RecursionError):
        return text
