"""Which column of a table, or key of a JSON record, holds each of a reader's fields."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from shopcorpus.errors import RefusedError
from shopcorpus.ingest.containers.layout import SAMPLE_ROWS, is_value
from shopcorpus.ingest.mentions import addresses_in
from shopcorpus.ingest.nesting import OUTER_ID, Path, keys, paths, rows_at
from shopcorpus.ingest.source import Item, Source

ADDRESSES = "addresses"
_LISTED = 40
# A spreadsheet shows a long number as 1.23457E+11, and saves it so. Such ids run together.
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?[eE]\+[12]\d")
_ROUNDED_ID = "a spreadsheet has rounded the id; export again, and do not save the file from one"
_DIGIT = re.compile(r"\d")
_STREET = re.compile(r"(street|address|line)[ _]?1?$")
_ADDRESS = ("address2", "city", "region", "postal_code", "country")
_NEVER_OBJECTS = ("dialogue", "role", "customer", "brand", "channel")

Fix = tuple[str, str]
"""An option and its value."""


class DoubtError(RefusedError):
    """A reading may be wrong. Other columns for `fields`, or one of `fixes`, might mend it."""

    def __init__(
        self,
        message: str,
        files: Iterable[str] = (),
        *,
        fields: Sequence[str] = (),
        fixes: Sequence[Fix] = (),
        allow: str = "",
    ) -> None:
        super().__init__(message, files)
        self.fields, self.fixes, self.allow = fields, fixes, allow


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
        names = source.header() or keys(source, self._path(source, {}), self.parent)
        return self._known(names).keys() >= set(self.required)

    def resolve(self, source: Source, mapping: Mapping[str, str]) -> dict[str, str | int]:
        """Each field's column: a name or, in a table with no header row, an index from 0."""
        names = self._names(source, mapping)
        headed = not source.header() or self._has_header(source, mapping)
        found: dict[str, str | int] = {}
        for field, column in mapping.items():
            if (index := _index(column, names, headed)) is None:
                raise DoubtError(
                    f"{source} has no column `{column}`. {_list_columns(names, headed)}"
                )
            found[field] = names[index] if headed else index
        if headed:
            found = self._known([name for name in names if name not in found.values()]) | found
            beside = self._beside(str(found.get("address", "")), names)
            found |= {field: name for field, name in beside.items() if field not in mapping}
        if missing := [field for field in self.required if field not in found]:
            raise DoubtError(
                f"{source}: cannot tell which column holds {', '.join(missing)}. "
                f"{_list_columns(names, headed)}",
                fields=missing,
            )
        return {field: found[field] for field in self.names if field in found}

    def describe(self, source: Source, mapping: Mapping[str, str]) -> dict[str, str]:
        """Each field's column, as `--map` would give it."""
        found = self.resolve(source, mapping).items()
        return {field: str(c + 1) if isinstance(c, int) else c for field, c in found}

    def unused(self, source: Source, mapping: Mapping[str, str]) -> list[str]:
        """The other columns. A JSON object's keys stand for it, unless it is used itself."""
        used, names = self.describe(source, mapping).values(), self._names(source, mapping)
        if source.header() and not self._has_header(source, mapping):
            names = [str(position) for position in range(1, len(names) + 1)]
        objects = {name.rpartition(".")[0] for name in names if not source.header()}
        return [n for n in names if n not in (*used, *objects) and n.partition(".")[0] not in used]

    def cells(self, source: Source, mapping: Mapping[str, str]) -> Iterator[Item]:
        """Each row as a dict of strings, keyed by the file's own names."""
        if source.header():
            return source.rows()
        return rows_at(source.records(), self._path(source, mapping), self.parent)

    def read(self, source: Source, mapping: Mapping[str, str]) -> Iterator[Item]:
        """Each row as a dict of strings, keyed by the fields that have a column.

        A JSON null is empty, and a JSON list or object is its JSON text.
        """
        found = self.resolve(source, mapping)
        ids = [field for field in ("id", "dialogue", "order") if field in found]
        is_numbered = any(isinstance(column, int) for column in found.values())
        for item in source.cells() if is_numbered else self.cells(source, mapping):
            if item.error:
                yield item
                continue
            cells = dict(enumerate(item.value)) if is_numbered else item.value
            row = {field: cells.get(column, "") for field, column in found.items()}
            if self.with_addresses and (seen := addresses_in("\n".join(cells.values()))):
                row[ADDRESSES] = " ".join(seen)
            is_rounded = any(_ROUNDED.fullmatch(row[field]) for field in ids)
            yield Item(item.line, row, _ROUNDED_ID if is_rounded else "")

    def _names(self, source: Source, mapping: Mapping[str, str]) -> Sequence[str]:
        # A key may first appear in the last record.
        return source.header() or keys(source, self._path(source, mapping), self.parent, whole=True)

    def _path(self, source: Source, mapping: Mapping[str, str]) -> Path:
        """Where in a JSON record the rows are, as in `{"products": [...]}`."""

        def fitness(path: Path) -> tuple[int, bool, int, int]:
            """A record that has a needed field is the row, as a product with variants is."""
            own = keys(source, path, "")
            mapped = {f for f, column in mapping.items() if _index(column, own, True) is not None}
            found = (self._known(own).keys() | mapped) & (set(self.required) - {self.parent})
            known = len(self._known(own).keys() - {self.parent})
            return len(found) + len(mapped), bool(found) and not path, known, len(path[:1])

        return max(paths(source), key=fitness)

    def _known(self, names: Sequence[str]) -> dict[str, str | int]:
        free = {_bare(name): name for name in reversed(names)}
        objects = {_bare(name.rpartition(".")[0]) for name in names}
        found: dict[str, str | int] = {}
        for field, known in self.names.items():
            spellings = map(_bare, [*known, field, *[OUTER_ID] * (field == self.parent)])
            barred = objects if field in _NEVER_OBJECTS else ()
            if name := next((n for n in spellings if n in free and n not in barred), None):
                found[field] = free.pop(name)
        return found

    def _beside(self, street: str, names: Sequence[str]) -> dict[str, str]:
        """The rest of an address is named like its street: `to.city` beside `to.street`."""
        start = _STREET.sub("", street)
        own = self._known([n.removeprefix(start) for n in names if start and n.startswith(start)])
        return {field: f"{start}{own[field]}" for field in _ADDRESS if field in own}

    def _has_header(self, source: Source, mapping: Mapping[str, str]) -> bool:
        header = source.header()
        named = (column for column in mapping.values() if not column.isdecimal())
        if self.fit(source) or any(_index(column, header, True) is not None for column in named):
            return True
        rows = [item.value for item in islice(source.rows(), SAMPLE_ROWS) if not item.error]
        below = {name: [row[name].lower() for row in rows if row.get(name)] for name in header}
        if any(is_value(name) or name in cells for name, cells in below.items()):
            return False
        # A name stands out from its column: words above values, or one word above a few others.
        worded = [cells for name, cells in below.items() if cells and not _DIGIT.search(name)]
        return bool(self._known(header)) or any(
            all(is_value(c) or _DIGIT.search(c) for c in cells) or len(set(cells)) * 3 <= len(cells)
            for cells in worded
        )


def shown(name: str) -> str:
    """A column's name, unless it may be somebody's data."""
    is_position = name.isdecimal() and len(name) < 3
    return name if is_position or (name.isprintable() and not is_value(name)) else "…"


def _list_columns(names: Sequence[str], headed: bool) -> str:
    if not headed:
        # The first row is then a customer's data, which must not be printed.
        return f"It has {len(names)} columns and, it seems, no header row."
    listed = ", ".join(f"{at} `{shown(name)}`" for at, name in enumerate(names[:_LISTED], 1))
    listed += f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return f"Its columns are {listed}." if names else "It is neither a table nor JSON records."


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _index(column: str, names: Sequence[str], headed: bool) -> int | None:
    if column.isdecimal():
        return int(column) - 1 if 1 <= int(column) <= len(names) else None
    for spell in (str.lower, _bare) if headed else ():
        if spell(column) in (spelled := list(map(spell, names))):
            return spelled.index(spell(column))
    return None
