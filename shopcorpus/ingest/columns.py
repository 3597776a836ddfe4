"""Which column of a table, or key of a JSON record, holds each of a reader's fields."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

import msgspec

from shopcorpus.errors import InputError
from shopcorpus.ingest.containers.layout import SAMPLE_ROWS, is_value
from shopcorpus.ingest.mentions import addresses_in
from shopcorpus.ingest.source import Item, Source

ADDRESSES = "addresses"
_LISTED = 40
# A spreadsheet shows a long number as 1.23457E+11, and saves it so. Such ids run together.
_ROUNDED = re.compile(r"\d(?:[.,]\d{1,5})?E\+[12]\d")
_ROUNDED_ID = "a spreadsheet has rounded the id; export again, and do not save the file from one"
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True, eq=False)
class Columns:
    """The fields that a reader takes from any table, or from any JSON records."""

    names: Mapping[str, Sequence[str]]
    """Each field's well-known column names, best first. Its own name is tried last. Case, spaces
    and punctuation do not count."""
    required: tuple[str, ...]
    parent: str = ""
    """If set, a JSON record may hold its rows in a list. They share its other keys, and its `id`
    is this field."""
    with_addresses: bool = False
    """Whether a row also has `ADDRESSES`: the e-mail addresses in any of its columns."""

    def fit(self, source: Source) -> bool:
        """Whether well-known names are enough for this file, with no `--map`."""
        return self._known(self._names(source, {})).keys() >= set(self.required)

    def resolve(self, source: Source, mapping: Mapping[str, str]) -> dict[str, str | int]:
        """Each field's column: a name or, in a table with no header row, an index from 0."""
        names = self._names(source, mapping)
        headed = not source.header() or self._has_header(source, mapping)
        found: dict[str, str | int] = {}
        for field, column in mapping.items():
            if (index := _index(column, names, headed)) is None:
                raise InputError(
                    f"{source} has no column `{column}`. {_list_columns(names, headed)}"
                )
            found[field] = names[index] if headed else index
        if headed:
            found = self._known([name for name in names if name not in found.values()]) | found
        if missing := [field for field in self.required if field not in found]:
            needed = " ".join(f"--map {field}=COLUMN" for field in missing)
            raise InputError(
                f"{source}: cannot tell which column holds {', '.join(missing)}. "
                f"{_list_columns(names, headed)} Add {needed}, where COLUMN is a name or a "
                "position."
            )
        return {field: found[field] for field in self.names if field in found}

    def describe(self, source: Source, mapping: Mapping[str, str]) -> dict[str, str]:
        """Each field's column, as `--map` would give it."""
        found = self.resolve(source, mapping).items()
        return {field: str(c + 1) if isinstance(c, int) else c for field, c in found}

    def read(self, source: Source, mapping: Mapping[str, str]) -> Iterator[Item]:
        """Each row as a dict of strings, keyed by the fields that have a column.

        A JSON null is empty, and a JSON list or object is its JSON text.
        """
        found = self.resolve(source, mapping)
        ids = [field for field in ("id", "dialogue", "order") if field in found]
        items: Iterator[Item]
        if not source.header():
            items = map(_flat_record, self._unwrapped(source.records(), source, mapping))
        elif any(isinstance(column, int) for column in found.values()):
            items = map(_numbered_cells, source.cells())
        else:
            items = source.rows()
        for item in items:
            if item.error:
                yield item
                continue
            row = {field: item.value.get(column, "") for field, column in found.items()}
            if self.with_addresses and (seen := addresses_in("\n".join(item.value.values()))):
                row[ADDRESSES] = " ".join(seen)
            is_rounded = any(_ROUNDED.fullmatch(row[field]) for field in ids)
            yield Item(item.line, row, _ROUNDED_ID if is_rounded else "")

    def _names(self, source: Source, mapping: Mapping[str, str]) -> Sequence[str]:
        if source.header():
            return source.header()
        sample = self._unwrapped((Item(0, r) for r in source.peek()), source, mapping)
        records = (
            item for item in map(_flat_record, islice(sample, SAMPLE_ROWS)) if not item.error
        )
        return list(dict.fromkeys(key for record in records for key in record.value))

    def _unwrapped(
        self, items: Iterator[Item], source: Source, mapping: Mapping[str, str]
    ) -> Iterator[Item]:
        key, position = self._wrapper(source, mapping), count(1)
        for item in items:
            outer = item.value
            if not (key and isinstance(outer, dict) and isinstance(outer.get(key), list)):
                yield item
                continue
            shared = {name: value for name, value in outer.items() if self.parent and name != key}
            own = dict.fromkeys(("id", self.parent), shared["id"]) if "id" in shared else {}
            for record in outer[key]:
                whole = shared | record | own if shared and isinstance(record, dict) else record
                yield Item(item.line if own else next(position), whole)

    def _wrapper(self, source: Source, mapping: Mapping[str, str]) -> str | None:
        """The key of the one list in `{"products": [...]}`, if no field stands beside it."""
        outer = next((record for record in source.peek() if isinstance(record, dict)), {})
        lists = [
            k for k, v in outer.items() if isinstance(v, list) and v and isinstance(v[0], dict)
        ]
        beside = [_bare(key) for key in outer if key not in lists]
        needed = set(self.required) - {self.parent}
        mapped = (column for field, column in mapping.items() if field in needed or not self.parent)
        is_mapped = any(_bare(column) in beside for column in mapped)
        is_known = self._known(beside).keys() & needed
        return lists[0] if len(lists) == 1 and not is_mapped and not is_known else None

    def _known(self, names: Sequence[str]) -> dict[str, str | int]:
        free = {_bare(name): name for name in reversed(names)}
        found: dict[str, str | int] = {}
        for field, known in self.names.items():
            if name := next((name for name in map(_bare, [*known, field]) if name in free), None):
                found[field] = free.pop(name)
        return found

    def _has_header(self, source: Source, mapping: Mapping[str, str]) -> bool:
        header = source.header()
        if self.fit(source) or any(
            _index(c, header, True, False) is not None for c in mapping.values()
        ):
            return True
        rows = [item.value for item in islice(source.rows(), SAMPLE_ROWS) if not item.error]
        below = {name: [row[name].lower() for row in rows if row.get(name)] for name in header}
        if any(is_value(name) or name in cells for name, cells in below.items()):
            return False
        # A name stands out from its column: words above values, or one word above a few others.
        return bool(self._known(header)) or any(
            cells
            and not _DIGIT.search(name)
            and (all(map(_is_data, cells)) or len(set(cells)) * 3 <= len(cells))
            for name, cells in below.items()
        )


def _list_columns(names: Sequence[str], headed: bool) -> str:
    if not headed:
        # The first row is then a customer's data, which must not be printed.
        return f"It has {len(names)} columns and, it seems, no header row."
    shown = ("…" if is_value(name) or not name.isprintable() else name for name in names[:_LISTED])
    listed = ", ".join(f"{position} `{name}`" for position, name in enumerate(shown, 1))
    listed += f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return f"Its columns are {listed}." if names else "It is neither a table nor JSON records."


def _is_data(cell: str) -> bool:
    return is_value(cell) or bool(_DIGIT.search(cell))


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _index(column: str, names: Sequence[str], headed: bool, position: bool = True) -> int | None:
    if column.isdecimal():
        return int(column) - 1 if position and 1 <= int(column) <= len(names) else None
    for spell in (str.lower, _bare) if headed else ():
        if spell(column) in (spelled := list(map(spell, names))):
            return spelled.index(spell(column))
    return None


def _numbered_cells(item: Item) -> Item:
    return item if item.error else Item(item.line, dict(enumerate(item.value)))


def _flat_record(item: Item) -> Item:
    if item.error:
        return item
    if not isinstance(item.value, dict):
        return Item(item.line, item.value, "the record is not a JSON object")
    return Item(item.line, _flatten(item.value))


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
