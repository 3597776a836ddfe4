"""One input file, seen as text, JSON records or a table, so that readers never touch bytes."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePath
from typing import IO, Any, Literal
from zipfile import BadZipFile, ZipFile, ZipInfo

from shopcorpus.errors import InputError
from shopcorpus.ingest.containers import delimited, encoding, json_values, layout, typed_tables
from shopcorpus.ingest.containers.item import BAD, MARK_BAD, MAX_DOCUMENT, MB, Item
from shopcorpus.ingest.containers.streams import GZIP, Stream
from shopcorpus.ingest.containers.word import word_html
from shopcorpus.ingest.dates import DateOrder, infer_date_order

__all__ = ["Item", "Source"]

Form = Literal["json", "csv", "xlsx", "parquet", "docx", "zip", "pdf", "text", "binary", "empty"]

_HEAD = 2**16
_PEEK = 20
_BY_LINE = (".jsonl", ".ndjson")
_PROSE = (".md", ".markdown", ".html", ".htm", ".xml", ".rss")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a]")


@dataclass(frozen=True, eq=False)
class Source:
    path: Path
    member: tuple[ZipFile, ZipInfo] | None = None
    """Where the file is inside the zip archive at `path`."""
    sheet: str = ""
    encoding: str | None = None
    """Detected, unless it is given."""

    def __str__(self) -> str:
        place = f"{self.path}/{self.member[1].filename}" if self.member else str(self.path)
        return _printable(f"{place} (sheet {self.sheet})" if self.sheet else place)

    @cached_property
    def name(self) -> str:
        """The file's own name, with no folder and no `.gz`."""
        name = re.split(r"[/\\]", self.member[1].filename)[-1] if self.member else self.path.name
        return re.sub(r"(?i)\.gz$", "", _printable(name))

    @property
    def suffix(self) -> str:
        return PurePath(self.name).suffix.lower()

    @cached_property
    def form(self) -> Form:
        """What the file holds, going by its first bytes before its name."""
        with self.open() as file:
            head = file.read(4096)
        if head.startswith(b"PK") and head[2:4] in (b"\3\4", b"\5\6"):
            if self.suffix in (".docx", ".docm"):
                return "docx"
            is_workbook = self.suffix in (".xlsx", ".xlsm") or b"xl/" in head
            return "xlsx" if is_workbook and self.suffix != ".zip" else "zip"
        if head.startswith((b"PAR1\x15", b"%PDF-")):
            return "parquet" if head.startswith(b"PAR1") else "pdf"
        is_named_text = self.suffix in (".json", ".csv", ".tsv", *_BY_LINE)
        is_noise = len(_CONTROL.findall(head)) > len(head) / 25
        if is_noise and not is_named_text and not self.charset.startswith(("utf-16", "utf-32")):
            return "binary"
        return self._text_form()

    def open(self) -> IO[bytes]:
        """The bytes, unpacked, to be read once from the start."""
        return io.BufferedReader(self._stream(), _HEAD)

    def seekable(self) -> IO[bytes]:
        """The bytes, unpacked, for formats that are read from their end."""
        if not self.member:
            with self.path.open("rb") as file:
                is_packed = file.read(2) == GZIP
            if not is_packed:
                return self.path.open("rb")
        with self.open() as unpacked:
            data = unpacked.read(MAX_DOCUMENT + 1)
        if len(data) > MAX_DOCUMENT:
            raise InputError(f"{self} unpacks to over {MAX_DOCUMENT // MB} MB. Unpack it first.")
        return io.BytesIO(data)

    def text(self) -> str:
        """Of a Word document, its HTML."""
        if self.form == "docx":
            with self.seekable() as document:
                return word_html(str(self), document)
        with self._decoded() as (file, stream):
            text = file.read(MAX_DOCUMENT + 1).removeprefix("\ufeff")
        if len(text) > MAX_DOCUMENT:
            raise InputError(f"{self} is longer than the limit of {MAX_DOCUMENT // MB} MB.")
        if stream.damage or BAD in text:
            line = text.partition(BAD)[0].count("\n") + 1
            raise InputError(f"{self}, line {line}: {stream.damage or self._bad_bytes}.")
        return text

    def records(self, *, whole: bool = False) -> Iterator[Item]:
        """The lines of JSON Lines, the elements of a JSON array, or the one JSON object.

        Unless it is wanted `whole`, an object that wraps a list of over 16 MB comes as an API's
        pages would: `{"data": [first]}`, `{"data": [second]}` and so on, at any depth.
        """
        if self.form == "parquet":
            with self.seekable() as table:
                yield from typed_tables.parquet_records(str(self), table)
        elif self.form == "json":
            with self._decoded() as (file, stream):
                items = json_values.records(file, self.suffix in _BY_LINE, self._bad_bytes, whole)
                yield from _up_to_damage(items, stream)

    def cells(self) -> Iterator[Item]:
        """The rows of a table that are not empty, as lists of strings, header row included."""
        items = self._tidy_cells()
        if self.form != "csv" or not self._header_row:
            return items
        # A separator in a sentence is followed by a space, and one that pads a row is not.
        may_be_padded = f"{self._separator} " not in re.sub('"[^"]*"', "", self._head())
        return layout.checked(items, self._header_row, may_be_padded)

    def rows(self) -> Iterator[Item]:
        """The rows of a table, as dicts that have every name of `header()`."""
        header = self._header_row
        return layout.rows(self.cells(), header, str(self)) if header else self.cells()

    def peek(self) -> list[Any]:
        """The first few JSON records; none if the file is not JSON."""
        return self._first_records

    def header(self) -> list[str]:
        """The lower-case column names; none if the file is not a table."""
        return layout.column_names(self._header_row.value) if self._header_row else []

    def date_order(self) -> DateOrder | None:
        """Whether the day or the month comes first, if any date in the file shows it."""
        return self._date_order

    def describe(self) -> str:
        """How the file is read, such as `csv, cp1252, separated by ';'`."""
        if self.form == "csv":
            return f"csv, {self.charset}, separated by {self._separator!r}"
        return f"{self.form}, {self.charset}" if self.form in ("json", "text") else self.form

    def release(self) -> None:
        """Free what `peek` holds, which can be the whole file."""
        vars(self).pop("_first_records", None)

    @cached_property
    def charset(self) -> str:
        with self.open() as file:
            return codecs.lookup(self.encoding or encoding.detect(file)).name

    @cached_property
    def _first_records(self) -> list[Any]:
        items = islice(self.records(), 50 * _PEEK)
        return list(islice((item.value for item in items if not item.error), _PEEK))

    @cached_property
    def _header_row(self) -> Item | None:
        size = 1 if self.form == "parquet" else layout.SAMPLE_ROWS
        return layout.find_header(list(islice(self._tidy_cells(), size)))

    @cached_property
    def _date_order(self) -> DateOrder | None:
        if not self.header():
            return infer_date_order(item.value for item in self.records() if not item.error)
        # By position, since the first row may be no header.
        return infer_date_order(dict(enumerate(i.value)) for i in self.cells() if not i.error)

    @cached_property
    def _separator(self) -> str:
        return delimited.find_separator(self._head())[0]

    @property
    def _bad_bytes(self) -> str:
        return f"some bytes are not {self.charset}; if the file is not, give --encoding"

    def _text_form(self) -> Form:
        head = self._head()
        if len(head) < _HEAD - 1 and not head.strip():
            return "empty"
        if self.suffix in _PROSE:
            return "text"
        if self.suffix in (".json", *_BY_LINE):
            return "json"
        if self.suffix in (".csv", ".tsv"):
            return "json" if head.startswith('{"') else "csv"
        if json_values.looks_like_json(head):
            return "json"
        is_markup = head.lstrip().startswith("<")
        return "csv" if not is_markup and delimited.find_separator(head)[1] > 0.7 else "text"

    def _tidy_cells(self) -> Iterator[Item]:
        for item in self._raw_cells():
            if item.error:
                yield item
            elif any(cells := list(map(layout.tidy, item.value))):
                yield Item(item.line, cells)

    def _raw_cells(self) -> Iterator[Item]:
        if self.form == "csv":
            with self._decoded() as (file, stream):
                items = delimited.cells(file, self._separator, self._bad_bytes)
                yield from _up_to_damage(items, stream)
        elif self.form == "parquet":
            with self.seekable() as table:
                yield from typed_tables.parquet_cells(str(self), table)
        elif self.form == "xlsx":
            with self.seekable() as book:
                sheet = self.sheet or typed_tables.sheet_names(str(self), book)[0]
                yield from typed_tables.sheet_cells(str(self), book, sheet)

    def _head(self) -> str:
        with self._decoded() as (file, stream):
            head = file.read(_HEAD)
        if stream.damage and not head:
            raise InputError(f"{self} is damaged or cut short. Download it again.")
        return head.removeprefix("\ufeff")

    @contextmanager
    def _decoded(self) -> Iterator[tuple[IO[str], Stream]]:
        charset, stream = self.charset, self._stream()
        with io.TextIOWrapper(io.BufferedReader(stream, _HEAD), charset, MARK_BAD) as file:
            yield file, stream

    def _stream(self) -> Stream:
        try:
            if self.member:
                archive, info = self.member
                return Stream(str(self), archive.open(info), info.compress_size)
            return Stream(str(self), self.path.open("rb"), self.path.stat().st_size)
        except OSError as error:
            raise InputError(f"{self} cannot be opened: {error.strerror}.") from error
        except (RuntimeError, BadZipFile, ValueError) as error:
            raise InputError(
                f"{self} is encrypted, damaged or packed in an unusual way. Unpack it first."
            ) from error


def _up_to_damage(items: Iterator[Item], stream: Stream) -> Iterator[Item]:
    """Where a packed file breaks off, its last record may be incomplete and yet look whole."""
    last = None
    for item in items:
        if last:
            yield last
        last = item
    if stream.damage:
        is_whole = last is not None and isinstance(last.value, dict)
        if last and is_whole:
            yield last
        yield Item(last.line + is_whole if last else 1, "", stream.damage)
    elif last:
        yield last


def _printable(name: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "\N{REPLACEMENT CHARACTER}", name)
