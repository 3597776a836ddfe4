"""A platform's export as data: an entry of `catalog/layouts.toml` or `orders/layouts.toml`.

An entry says how the export is recognised, and which column or JSON key holds each of our fields.
docs/catalog.md describes the keys.
"""

import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from html import unescape
from importlib.resources import files
from itertools import count
from operator import methodcaller
from typing import Any, TypeVar

import msgspec

from shopcorpus.errors import InputError
from shopcorpus.ingest.dates import DateOrder
from shopcorpus.ingest.readers.values import Cells, bare, split
from shopcorpus.ingest.source import Item, Source

F = TypeVar("F")
_Read = Callable[[Cells], Any]
_Place = list[list[str]]
"""The paths of keys whose values, put together, are one value. A table's paths have one step."""


class Column(msgspec.Struct, forbid_unknown_fields=True):
    names: str = msgspec.field(name="from", default="")
    default: str = ""
    html: bool = False
    within: str = ""
    split: str = ""
    find: str = ""
    swap: dict[str, str] = {}

    def entries(self, cell: Any) -> Sequence[Any]:
        if not isinstance(cell, str):
            return [cell]
        cell = unescape(cell) if self.html else cell
        cell = "".join(_pattern(self.within).findall(cell)[:1]) if self.within else cell
        if self.find:
            return _pattern(self.find).findall(cell)
        entries = split(cell, self.split) if self.split else [cell]
        for pattern, replacement in self.swap.items():
            entries = [_pattern(pattern).sub(replacement, entry) for entry in entries]
        return entries

    def places(self, header: Sequence[str] | None) -> list[_Place]:
        """Where its values are in a table with this header, or else in a JSON record."""
        named = [name.split(" + ") for name in split(self.names)]
        if header is None:
            return [[part.split(".") for part in parts] for parts in named]
        found = (zip(*(_columns(part, header) for part in parts), strict=False) for parts in named)
        return [[[column] for column in columns] for each in found for columns in each]


class _Lazy(msgspec.Struct):
    """As `cached_property`, which is slow in Python 3.11."""

    name: str
    read: _Read

    def __get__(self, row: Any, _: object) -> Any:
        value = row.__dict__[self.name] = self.read(row)
        return value


class Layout(msgspec.Struct):
    platform: str
    name: str = ""
    columns: dict[str, Column] = {}
    marks: list[str] = []
    needs: str = ""
    rows: str = ""
    records: str = ""
    inherits: bool = False
    repeat: tuple[str, str] = ("", "")
    date_order: DateOrder | None = None
    utc_offset: int = 0
    allowed: tuple[str, ...] = ()

    def detect(self, source: Source) -> bool:
        if self.records:
            paths = [[path.split(".") for path in split(mark)] for mark in self.marks]
            return any(all(_holds(r, *p) for p in mark) for r in source.peek() for mark in paths)
        header = set(map(bare, source.header()))
        is_marked = any(header.issuperset(map(bare, split(mark))) for mark in self.marks)
        return is_marked and all(self.has(source, field) for field in split(self.needs))

    def has(self, source: Source, field: str) -> bool:
        return field in self.columns and bool(self.columns[field].places(source.header()))

    def bind(self, shape: type[F], header: Sequence[str] | None) -> type[F]:
        """`shape`, with each field worked out from the row's cells when it is first used."""
        fixed = {field: column.default for field, column in self.columns.items() if column.default}
        lazy = {field: _Lazy(field, read) for field, read in self.readers(shape, header).items()}
        return type(shape.__name__, (shape,), {"is_plain": not self.columns} | fixed | lazy)

    def readers(self, shape: type, header: Sequence[str] | None) -> dict[str, _Read]:
        """For each field that has a place, how it is read from a row."""
        found: dict[str, _Read] = {}
        for field, column in self.columns.items():
            default = column.default or getattr(shape, field, "")
            places, is_plain = column.places(header), column == Column(column.names, column.default)
            if places and default == ():
                found[field] = partial(_list, column, places)
            elif header and is_plain and list(map(len, places)) == [1]:
                found[field] = methodcaller("get", places[0][0][0], "")  # Usual, and far quicker.
            elif places:
                found[field] = partial(_text, None if is_plain else column, places, default)
        return found

    def records_of(self, source: Source) -> Iterator[Item]:
        for path in split(self.records):
            yield from _leaves(source, path.split("."))
        if missing := [field for field in split(self.needs) if not self.has(source, field)]:
            raise InputError(
                f"{source} has no column `{split(self.columns[missing[0]].names)[0]}`. "
                "Export all columns, or check --format."
            )
        name, separator = self.repeat
        column = name and next(iter(_columns(name, source.header())), "")
        for item in () if self.records else source.rows():
            if column and not item.error:  # A cell that lists lines gives a row for each.
                parts = re.split(separator, item.value[column])
                yield from (Item(item.line, item.value | {column: part}) for part in parts)
            else:
                yield item


@cache
def layouts(kind: str) -> dict[str, Layout]:
    return parsed(files(__package__).joinpath(kind, "layouts.toml").read_text(encoding="utf-8"))


def parsed(text: str) -> dict[str, Layout]:
    entries, found = tomllib.loads(text), {}
    for name, own in entries.items():
        entry = entries.get(own.get("like"), {}) | own
        entry = {field: field for field in split(entry.pop("same", ""))} | entry
        settings = {key: entry.pop(key) for key in entry.keys() & Layout.__struct_fields__}
        entry.pop("like", None)
        columns = {field: {"from": c} if isinstance(c, str) else c for field, c in entry.items()}
        whole = {"name": name, "platform": name, "columns": columns} | settings
        found[name] = msgspec.convert(whole, Layout)
    return found


@cache
def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE | re.DOTALL)


def _columns(name: str, header: Sequence[str]) -> list[str]:
    """Case, spaces and punctuation do not count, and `#` stands for each number in turn."""
    pattern = r"\d+".join(map(bare, name.split("#")))
    found = [column for column in header if re.fullmatch(pattern, bare(column))]
    return sorted(found, key=lambda column: (len(bare(column)), bare(column)))


def _holds(record: Any, *path: str) -> bool:
    """Whether anything but a list is at the path: other exports list what these file by id."""
    outers = (outer for outer in _values(record, path[:-1]) if isinstance(outer, dict))
    return any(not isinstance(outer.get(path[-1], []), list) for outer in outers)


def _leaves(source: Source, path: list[str]) -> Iterator[Item]:
    """The JSON records at a path, each with the key that it is filed under as `key`."""
    position = count(1)
    for item in source.records():
        if item.error or not _values(item.value, path[:-1]):
            yield item._replace(error=item.error or f"the record has nothing at `{'.'.join(path)}`")
        for key, leaf in _values(item.value, [*path[:-1], "**"]):
            yield Item(next(position), leaf | {"key": key} if isinstance(leaf, dict) else leaf)


def _values(value: Any, path: Sequence[str]) -> list[Any]:
    """A list on the way gives each entry. `*` gives an object's values, and `**` its pairs."""
    for step, key in enumerate(path):
        if isinstance(value, list):
            return [found for entry in value for found in _values(entry, path[step:])]
        if not isinstance(value, dict):
            return []
        if key == "**":
            return list(value.items())
        value = list(value.values()) if key == "*" else value.get(key)
    return value if isinstance(value, list) else [] if value is None else [value]


def _list(column: Column, places: list[_Place], row: Cells) -> list[Any]:
    cells = [cell for [path] in places if path[0] in row for cell in _values(row, path)]
    return [entry for cell in cells for entry in column.entries(cell)]


def _text(column: Column | None, places: list[_Place], default: str | None, row: Any) -> Any:
    """The first value that is not empty. A column that changes nothing is given as None."""
    text = None
    for place in places:
        joined = None
        for path in place:
            if (cell := row.get(path[0])) is None:
                continue
            for key in path[1:]:
                cell = cell.get(key) if isinstance(cell, dict) else None
            if isinstance(cell, (dict, list)):
                raise ValueError(f"`{'.'.join(path)}` is neither a text nor a number")
            if cell is not None:
                text = joined = f"{joined} {cell}".strip() if joined else str(cell).strip()
        if text:
            break
    if text is None or column is None:
        return default if text is None else text
    return next(iter(column.entries(text)), "")
