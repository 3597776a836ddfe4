"""A conversation, laid out for reading."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

import msgspec

from shopcorpus.schemas.conversation import Message

_HEADING = re.compile(r"(?m)^#{1,2} (.+)$")
_WORD = re.compile(r"[A-Za-z0-9]+ ?|.", re.DOTALL)
_CONTEXT = 100
_MOST_WORDS = 5000
"""Beyond this, aligning two texts could take seconds."""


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


def edits(text: str, other: str) -> Iterator[tuple[str, bool]]:
    """The text in pieces, each with whether the other lacks it. What they share is cut short."""
    ours, theirs = _WORD.findall(text), _WORD.findall(other)
    if max(len(ours), len(theirs)) > _MOST_WORDS:
        ours, theirs = text.splitlines(keepends=True), other.splitlines(keepends=True)
    for kind, start, end, _, _ in SequenceMatcher(None, ours, theirs).get_opcodes():
        piece = "".join(ours[start:end])
        if kind == "equal" and len(piece) > 4 * _CONTEXT:
            piece = f"{piece[:_CONTEXT]}…\n…{piece[-_CONTEXT:]}"
        if piece:
            yield piece, kind != "equal"


def headings(text: str) -> list[str]:
    """What a system message holds: its rules, and the title of each passage."""
    return [heading.partition(" (")[0] for heading in _HEADING.findall(text)]


def indented(text: str) -> str:
    """A tool's result, which is JSON unless a log says otherwise."""
    try:
        return msgspec.json.format(text)
    except (msgspec.DecodeError, RecursionError):
        return text
