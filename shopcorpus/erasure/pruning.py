"""Writing an export again without some of its records, in its own format.

Lines and rows are emptied, not taken out, so that what the warehouse says of the others' places
stays true.
"""

import gzip
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from operator import is_
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from shopcorpus.ingest.containers import typed_tables
from shopcorpus.ingest.containers.streams import GZIP
from shopcorpus.ingest.files import unpack
from shopcorpus.ingest.source import Item, Source

BROKEN = "<broken>"
"""The field that holds all of a record which cannot be parsed."""
LINE = "<line>"
"""The field that holds the number of a record's first line."""

_GONE: Any = object()
_FEWEST_KEYED = 2
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s/>]")
_PLAIN_PART = re.compile(
    r"(?:.*/|.*\.rels|\[Content_Types\]\.xml|docProps/.*|xl/(?:theme|worksheets|tables|comments"
    r"|printerSettings)/.*|xl/(?:workbook|styles|sharedStrings|comments\d*)\.xml|.*\.vml)"
)


class FragileError(Exception):
    """Writing the file again would lose more than the records that are to go."""


class Value(NamedTuple):
    file: str
    """Its name, or that of the archive's member or the sheet."""
    record: tuple[object, ...]
    """The line, then the way down to the innermost record that holds it."""
    field: str
    text: str


Test = Callable[[Value], bool]


def pruned(source: Source, test: Test) -> bytes | None:
    """The file without each record that has a value which passes. None if it has no such."""
    if source.form == "zip":
        return _archive(source, test) if not source.member and unpack(source) != [source] else None
    prune = {"json": _json, "csv": _table, "xlsx": _workbook, "parquet": _parquet}.get(source.form)
    data = prune(source, test) if prune else None
    if data and _packed(source)[:2] == GZIP:
        return gzip.compress(data, mtime=0)
    return data


def texts(source: Source) -> Iterator[str]:
    """All that a file says, in any format, for a last search."""
    if source.form in ("zip", "xlsx", "docx"):
        with source.seekable() as file, ZipFile(file) as archive:
            for member in archive.infolist():
                yield from texts(Source(source.path, (archive, member)))
    elif source.form == "parquet":
        with source.seekable() as file:
            yield from (repr(batch.to_pylist()) for batch in pq.ParquetFile(file).iter_batches())
    else:
        charset = "utf-8" if source.form in ("binary", "pdf") else source.charset
        with io.TextIOWrapper(source.open(), charset, errors="replace") as decoded:
            while lines := decoded.readlines(2**20):
                yield "".join(lines)


def _packed(source: Source) -> bytes:
    with source.member[0].open(source.member[1]) if source.member else source.path.open("rb") as f:
        return f.read(2)


def _archive(source: Source, test: Test) -> bytes | None:
    buffer = io.BytesIO()
    with ZipFile(source.path) as old:
        members = {m: pruned(Source(source.path, (old, m)), test) for m in old.infolist()}
        if all(data is None for data in members.values()):
            return None
        with ZipFile(buffer, "w", ZIP_DEFLATED) as new:
            for member, data in members.items():
                if data != b"":
                    new.writestr(member.filename, old.read(member) if data is None else data)
    return buffer.getvalue()


def _json(source: Source, test: Test) -> bytes | None:
    text = _decoded(source)
    if source.suffix not in (".jsonl", ".ndjson"):
        with suppress(ValueError, RecursionError):
            # Numbers are kept as they were spelled.
            whole = json.loads(text.removeprefix("\ufeff"), parse_float=msgspec.Raw)
            if (kept := _document(source, whole, test)) is whole:
                return None
            if kept is _GONE:
                return b""
            indent = 2 if "\n" in text.strip() else -1
            written = msgspec.json.format(msgspec.json.encode(kept), indent=indent)
            return _encoded(source, written.decode() + "\n")

    def edit(item: Item) -> str | None:
        if item.error:
            return None
        kept = _record(item.value, source.name, (item.line,), test)
        return None if kept is item.value else "" if kept is _GONE else json.dumps(kept)

    return _by_lines(source, text, source.records(whole=True), edit, test)


def _document(source: Source, whole: Any, test: Test) -> Any:
    lines = [item.line for item in source.records()] if isinstance(whole, list) else []
    if not lines or len(lines) != len(whole):
        return _walk(whole, source.name, (0,), "", test)
    # Records that share a line are told apart by their position.
    places = [(line,) if lines[0] < lines[-1] else (line, at) for at, line in enumerate(lines)]
    kept = [_record(value, source.name, at, test) for value, at in zip(whole, places, strict=True)]
    return whole if all(map(is_, kept, whole)) else [v for v in kept if v is not _GONE] or _GONE


def _record(value: Any, file: str, place: tuple[int, ...], test: Test) -> Any:
    is_gone = len(place) == 1 and test(Value(file, place, LINE, str(place[0])))
    return _GONE if is_gone else _walk(value, file, place, "", test)


def _table(source: Source, test: Test) -> bytes | None:
    header = source.header()

    def edit(item: Item) -> str | None:
        return "" if not item.error and _passes(source.name, item, header, test) else None

    return _by_lines(source, _decoded(source), source.cells(), edit, test)


def _workbook(source: Source, test: Test) -> bytes | None:
    from openpyxl import load_workbook

    with source.seekable() as file:
        book, is_changed = load_workbook(file, data_only=True, keep_links=False), False
        for sheet in book.worksheets:
            items = list(typed_tables.sheet_cells(str(source), file, sheet.title))
            name, header = f"{source.name}/{sheet.title}", items[0].value if items else []
            for item in [item for item in items if _passes(name, item, header, test)]:
                is_changed = True
                for cell in sheet[item.line]:
                    with suppress(AttributeError):  # A merged cell holds nothing.
                        cell.hyperlink, cell.comment, cell.value = None, None, None
    if not is_changed:
        return None
    if not _is_plain(source):
        raise FragileError
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def _is_plain(workbook: Source) -> bool:
    """openpyxl keeps a formula or its value but not both, and drops charts, macros and the like."""
    with workbook.seekable() as file, ZipFile(file) as parts:
        return all(
            _PLAIN_PART.fullmatch(name)
            and not (name.startswith("xl/worksheets/") and _FORMULA.search(parts.read(name)))
            for name in parts.namelist()
        )


def _parquet(source: Source, test: Test) -> bytes | None:
    with source.seekable() as file:
        table = pq.read_table(file)
    rows = enumerate((row for batch in table.to_batches(1024) for row in batch.to_pylist()), 1)
    keep = [_record(row, source.name, (line,), test) is row for line, row in rows]
    if all(keep):
        return None
    # By way of Python, since a filtered dictionary column would keep its unused values.
    kept = pa.Table.from_pydict(table.filter(pa.array(keep)).to_pydict(), table.schema)
    pq.write_table(kept, buffer := io.BytesIO())
    return buffer.getvalue()


def _passes(file: str, item: Item, header: list[str], test: Test) -> bool:
    cells = [item.value] if item.error else item.value
    names = (f"{n} {header[n] if n < len(header) else ''}" for n in range(len(cells)))
    found = [test(Value(file, (item.line,), n, c)) for n, c in zip(names, cells, strict=True) if c]
    return test(Value(file, (item.line,), LINE, str(item.line))) or any(found)


def _walk(node: Any, file: str, record: tuple[object, ...], field: str, test: Test) -> Any:
    """The node itself if nothing in it passes. An object in a collection is a record."""
    if not isinstance(node, dict | list):
        is_text = isinstance(node, str | int) and not isinstance(node, bool)
        return _GONE if is_text and test(Value(file, record, field, str(node))) else node
    entries = list(node.items() if isinstance(node, dict) else enumerate(node))
    is_collection = isinstance(node, list) or (
        len(node) >= _FEWEST_KEYED and all(isinstance(value, dict) for value in node.values())
    )
    kept, is_gone, is_changed = {}, False, False
    for key, value in entries:
        is_nested, inner = isinstance(value, dict | list), (*record, key)
        if is_nested and isinstance(key, str) and test(Value(file, inner, f"{field}[]", key)):
            new = _GONE  # Its key is an id.
        elif is_nested and is_collection:
            new = _walk(value, file, inner, f"{field}[]", test)
        else:
            new = _walk(
                value, file, record, f"{field}.{key}" if isinstance(key, str) else field, test
            )
            is_gone |= new is _GONE
        is_changed |= new is not value
        if new is not _GONE:
            kept[key] = new
    if is_gone or not is_changed:
        return _GONE if is_gone else node
    return kept if isinstance(node, dict) else list(kept.values())


def _by_lines(
    source: Source, text: str, items: Iterable[Item], edit: Callable[[Item], str | None], test: Test
) -> bytes | None:
    lines = io.StringIO(text, newline="").readlines()
    starts, edits, broken = [], {}, set()
    for item in items:
        starts.append(item.line)
        broken |= {item.line} if item.error else set()
        if (new := edit(item)) is not None:
            edits[item.line] = new
    for start, end in zip(starts, [*starts[1:], len(lines) + 1], strict=False):
        raw = "".join(lines[start - 1 : end - 1]) if start in broken else ""
        if raw and test(Value(source.name, (start,), BROKEN, raw)):
            edits[start] = ""
        for at in range(start - 1, end - 1) if start in edits else ():
            ending = lines[at][len(lines[at].rstrip("\r\n")) :]
            lines[at] = edits[start] * (at == start - 1) + ending
    if not edits:
        return None
    return _encoded(source, kept) if (kept := "".join(lines)).strip() else b""


def _decoded(source: Source) -> str:
    with source.open() as file:
        return file.read().decode(source.charset, _errors(source))


def _encoded(source: Source, text: str) -> bytes:
    return text.encode(source.charset, _errors(source))


def _errors(source: Source) -> str:
    """Bytes that are not text come back as they were."""
    return "surrogatepass" if source.charset.startswith(("utf-16", "utf-32")) else "surrogateescape"
