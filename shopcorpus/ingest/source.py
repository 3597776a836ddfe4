"""One input file, seen as text, JSON records or a table, so that readers never touch bytes."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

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

    def text(self) -> str:
        return "".join(self._lines())

    def records(self) -> Iterator[Item]:
        """The values of a JSON Lines file."""
        for number, line in enumerate(self._lines(), 1):
            if line.strip():
                try:
                    yield Item(number, msgspec.json.decode(line))
                except msgspec.DecodeError as error:
                    yield Item(number, line.strip(), str(error))

    def rows(self) -> Iterator[Item]:
        """The rows of a table, as dicts keyed by lower-case header."""
        table = csv.reader(self._lines())
        header = [name.strip().lower() for name in next(table, [])]
        start = table.line_num + 1
        for cells in table:
            if any(cells[len(header) :]):
                yield Item(start, ",".join(cells), "the row has more cells than the header")
            elif any(cells):
                yield Item(start, dict(zip(header, cells, strict=False)))
            start = table.line_num + 1

    def _lines(self) -> Iterator[str]:
        try:
            with self.path.open(encoding="utf-8-sig", newline="") as file:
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
