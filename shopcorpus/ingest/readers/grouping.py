"""Gathers the rows of a product or an order, wherever in the file they are."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import msgspec

from shopcorpus.ingest.reader import convert, reject
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.row import Reject, Row

S = TypeVar("S")


def convert_each(
    source: Source, items: Iterable[Item], shape: type[S], make: Callable[[S, int], Iterable[Row]]
) -> Iterator[Row]:
    """`convert`, for records that give several rows each."""
    for made in convert(source, items, shape, lambda value, line: list(make(value, line))):
        yield from [made] if isinstance(made, Reject) else made


def convert_groups(
    source: Source,
    read: Callable[[], Iterable[Item]],
    keys: Callable[[Any], Iterable[str]],
    make: Callable[[str, list[Item]], Iterable[Row]],
) -> Iterator[Row]:
    """`make(key, items)` for the items that share a key. If it fails, each of them is rejected.

    The file is read twice. The first pass counts each key's rows, so that the second holds a
    group only until its last row, however a spreadsheet has sorted them.
    """
    missing = Counter(key for item in read() for key in _keys(item, keys)[0])
    waiting: dict[str, list[Item]] = {}
    for item in read():
        found, error = _keys(item, keys)
        if error:
            yield reject(source, item.line, error, item.value)
        for key in found:
            waiting.setdefault(key, []).append(item)
            if len(waiting[key]) == missing[key]:
                del missing[key]
                yield from _converted(source, key, waiting.pop(key), make)


def _keys(item: Item, keys: Callable[[Any], Iterable[str]]) -> tuple[list[str], str]:
    if item.error:
        return [], item.error
    try:
        found = [key for key in keys(item.value) if key]
    except ValueError as fault:
        return [], str(fault)
    return found, "" if found else "the row does not say which product or order it belongs to"


def _converted(
    source: Source, key: str, items: list[Item], make: Callable[[str, list[Item]], Iterable[Row]]
) -> list[Row]:
    try:
        return list(make(key, items))
    except (msgspec.MsgspecError, ValueError, ArithmeticError) as fault:
        return [reject(source, item.line, str(fault), item.value) for item in items]
