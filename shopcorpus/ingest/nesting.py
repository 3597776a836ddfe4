"""JSON records as the rows of a table, however deep in each record the rows are."""

from collections.abc import Iterable, Iterator
from itertools import count, islice
from typing import Any
from weakref import WeakKeyDictionary

import msgspec

from shopcorpus.ingest.containers.layout import SAMPLE_ROWS
from shopcorpus.ingest.source import Item, Source

Path = tuple[str, ...]

OUTER_ID = "outer id"
_DEEPEST, _MOST_PATHS = 4, 40
_MOST_KEYS = 2000
"""More are data, such as ids."""
# Every reader asks the same of a file, and finding out may take a pass over it.
_PATHS: WeakKeyDictionary[Source, list[Path]] = WeakKeyDictionary()
_KEYS: WeakKeyDictionary[Source, dict[object, list[str]]] = WeakKeyDictionary()


def paths(source: Source) -> list[Path]:
    """Where rows may be: in the record itself, or in a list of objects."""
    if source not in _PATHS:
        found = dict.fromkeys(path for record in source.peek() for path in _lists(record, ()))
        _PATHS[source] = [(), *islice(found, _MOST_PATHS)]
    return _PATHS[source]


def keys(source: Source, path: Path, parent: str, *, whole: bool = False) -> list[str]:
    """Of the first rows at `path`, or of them all."""
    known, asked = _KEYS.setdefault(source, {}), (path, parent, whole)
    if asked not in known:
        records = source.records() if whole else (Item(0, record) for record in source.peek())
        found: dict[str, None] = {}
        for row in islice(rows_at(records, path, parent), None if whole else SAMPLE_ROWS):
            if not row.error and len(found) < _MOST_KEYS:
                found |= dict.fromkeys(row.value)
        known[asked] = list(found)
    return known[asked]


def _lists(value: object, path: Path) -> Iterator[Path]:
    """Where the lists of objects are."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        yield path
        value = value[0]
    if isinstance(value, dict) and len(path) < _DEEPEST:
        for key, inner in islice(value.items(), 200):
            yield from _lists(inner, (*path, key))


def rows_at(items: Iterable[Item], path: Path, parent: str) -> Iterator[Item]:
    position = count(1)
    for item in items:
        for row in [item.value] if item.error else _inside(item.value, path, parent):
            if isinstance(row, dict) and not item.error:
                has_line = not path or (parent and "id" in item.value)
                yield Item(item.line if has_line else next(position), _flatten(row))
            else:
                yield Item(item.line, row, item.error or "the record is not a JSON object")


def _inside(outer: Any, path: Path, parent: str) -> Iterator[Any]:
    """With a parent, rows share the keys around them, and the nearest `id` is their `OUTER_ID`."""
    if not (path and isinstance(outer, dict) and (inner := outer.get(path[0]))):
        yield outer
        return
    shared = {name: value for name, value in outer.items() if parent and name != path[0]}
    if "id" in shared:
        shared[OUTER_ID] = shared["id"]
    for entry in inner if isinstance(inner, list) else [inner]:
        for row in _inside(entry, path[1:], parent):
            yield shared | row if shared and isinstance(row, dict) else row


def _flatten(record: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """Nested keys are also offered by their path, such as `author.role`."""
    flat = {}
    for key, value in record.items():
        name = prefix + key.strip().lower()
        if isinstance(value, str):
            flat[name] = value
        else:
            flat[name] = "" if value is None else msgspec.json.encode(value).decode()
        if isinstance(value, dict):
            flat |= _flatten(value, f"{name}.")
    return flat
