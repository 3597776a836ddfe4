"""Gathers the rows of a product or an order, wherever in the file they are."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from shopcorpus.ingest.source import Item

Keys = Callable[[Any], Iterable[str]]


class Group(NamedTuple):
    key: str
    items: list[Item]


def groups(read: Callable[[], Iterable[Item]], keys: Keys) -> Iterator[Group | Item]:
    """The items that share a key, and on its own each item that has an error or no key.

    The file is read twice. The first pass counts each key's rows, so that the second holds a
    group only until its last row, however a spreadsheet has sorted them.
    """
    sizes = Counter(key for item in read() for key in _keys(item, keys)[0])
    waiting: dict[str, list[Item]] = {}
    for item in read():
        found, error = _keys(item, keys)
        if error:
            yield item._replace(error=error)
        for key in found:
            waiting.setdefault(key, []).append(item)
            if len(waiting[key]) >= sizes[key]:
                del sizes[key]
                yield Group(key, waiting.pop(key))


def _keys(item: Item, keys: Keys) -> tuple[list[str], str]:
    if item.error:
        return [], item.error
    try:
        found = [key for key in keys(item.value) if key]
    except ValueError as fault:
        return [], str(fault)
    return found, "" if found else "the row does not say which product or order it belongs to"
