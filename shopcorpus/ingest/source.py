"""One input file, seen as text, JSON records or a table, so that readers never touch bytes."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec

from shopcorpus.errors import InputError


class Item(NamedTuple):
    """One JSON record or table row, or the reason why it could not be parsed."""

    line: int
    value: Any
    """The parsed value; with an `error`, the raw text."""
    error: str = ""


@dataclass(frozen=True)
class Source:
    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def __str__(self) -> str:
        return str(self.path)

    def open(self) -> IO[bytes]:
        return self.path.open("rb")

    def text(self) -> str:
        return "".join(self._lines())

    def records(self) -> Iterator[Item]:
        """The lines of JSON Lines, the elements of a JSON array, or the one JSON object."""
        if self.suffix == ".json":
            whole = msgspec.json.decode(self.text())
            values = whole if isinstance(whole, list) else [whole]
            yield from (Item(number, value) for number, value in enumerate(values, 1))
            return
        for number, line in enumerate(self._lines(), 1):
            if line.strip():
                try:
                    yield Item(number, msgspec.json.decode(line))
                except msgspec.DecodeError as error:
                    yield Item(number, line.strip(), str(error))

    def cells(self) -> Iterator[Item]:
        """The rows of a table as lists of strings, header row included."""
        table = csv.reader(self._lines(), delimiter="\t" if self.suffix == ".tsv" else ",")
        start = 1
        for cells in table:
            if any(cells):
                yield Item(start, cells)
            start = table.line_num + 1

    def rows(self) -> Iterator[Item]:
        """The rows of a table, as dicts that have every name of `header()`."""
        header = self.header()
        for line, cells, _ in islice(self.cells(), 1, None):
            if any(cells[len(header) :]):
                yield Item(line, ",".join(cells), "the row has more cells than the header")
            else:
                yield Item(line, dict(zip(header, cells + [""] * len(header), strict=False)))

    def peek(self) -> list[Any]:
        """The first few JSON records; none if the file is not JSON."""
        return self._first_records

    def header(self) -> list[str]:
        """The lower-case column names; none if the file is not a table."""
        return self._header

    @cached_property
    def _first_records(self) -> list[Any]:
        return [item.value for item in islice(self.records(), 20) if not item.error]

    @cached_property
    def _header(self) -> list[str]:
        if self.suffix not in (".csv", ".tsv"):
            return []
        return [name.strip().lower() for item in islice(self.cells(), 1) for name in item.value]

    def _lines(self) -> Iterator[str]:
        try:
            gb = "\ufffd" in self.path.read_bytes().decode(errors="replace")
            with self.path.open(encoding="gb18030" if gb else "utf-8-sig", newline="") as file:
                yield from file
        except UnicodeDecodeError as error:
            raise InputError(f"{self.path} is not UTF-8 text. Save it as UTF-8.") from error


def find_sources(paths: Sequence[Path]) -> list[Source]:
    """The files named, and the files in the folders named, hidden ones aside."""
    files = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder. Check the path.")
        inside = (p for p in path.rglob("*") if p.is_file() and not p.name.startswith("."))
        files += sorted(inside) if path.is_dir() else [path]
    return [Source(file) for file in files]
