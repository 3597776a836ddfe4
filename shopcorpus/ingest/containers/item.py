"""What every container yields, and the limits that all of them keep."""

import codecs
from typing import Any, NamedTuple

MB = 2**20

MAX_RECORD = 16 * MB
"""Characters in a line of JSON Lines, an element of a JSON array or a row of a table."""
MAX_DOCUMENT = 256 * MB
"""What has to be held whole: a JSON object without its long lists, a policy, a packed workbook."""
MAX_DEPTH = 100
MAX_UNPACKED = 64 * 1024 * MB
MAX_RATIO = 500
"""Unpacked bytes per packed byte, once past `MAX_DOCUMENT`. Real exports stay below 50."""

BAD = "\udcff"
"""Stands for bytes that could not be decoded. No valid text holds a lone surrogate."""
MARK_BAD = "shopcorpus.mark"
codecs.register_error(MARK_BAD, lambda error: (BAD, error.end))

_EXCERPT = 2000


class Item(NamedTuple):
    """One JSON record or table row, or the reason why it could not be parsed."""

    line: int
    value: Any
    """The parsed value; with an `error`, the raw text."""
    error: str = ""


def too_long(line: int, start: str, limit: int) -> Item:
    return Item(line, excerpt(start), f"the record is longer than the limit of {limit // MB} MB")


def excerpt(text: str) -> str:
    """Enough of a bad record to recognise it."""
    if len(text) <= _EXCERPT:
        return text
    # Half of a card number or an address would no longer be recognised as one, and be kept.
    end = max(text.rfind(mark, 0, _EXCERPT) for mark in ('"', "\n", "\t", ". ", "。"))
    return text[: end + 1] + "…"
