"""Workbooks and Parquet, whose typed cells are spelled as a clean CSV file would spell them."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, time
from decimal import Decimal
from typing import IO, TYPE_CHECKING, Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from shopcorpus.errors import InputError
from shopcorpus.ingest.containers.item import MAX_DOCUMENT, MAX_RECORD, MB, Item, too_long
from shopcorpus.ingest.containers.streams import check_unpacked, open_zip

if TYPE_CHECKING:
    from openpyxl import Workbook

_BATCH_ROWS = 1024
_ESCAPED = re.compile(r"_x(00[01][0-9A-F])_")
# In a cell's format. `$` alone is left out: it is also the default of a spreadsheet's money button.
_CURRENCY = re.compile(r"\[\$([^\]$-][^\]-]*)|([€£¥￥₹₩₺₽])")


def sheet_names(label: str, file: IO[bytes]) -> list[str]:
    """Of the visible sheets."""
    with _workbook(label, file) as book:
        return [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]


def sheet_cells(label: str, file: IO[bytes], name: str) -> Iterator[Item]:
    with _workbook(label, file) as book:
        sheet: Any = book[name]
        # Many exporters state a wrong size, and openpyxl would stop there.
        sheet.reset_dimensions()
        for number, row in enumerate(sheet.iter_rows(), 1):
            yield _row(number, [_sheet_text(cell) for cell in row])


@contextmanager
def _workbook(label: str, file: IO[bytes]) -> Iterator["Workbook"]:
    from openpyxl import load_workbook

    members = open_zip(label, file, file.seek(0, 2)).infolist()
    if any(m.file_size > MAX_DOCUMENT and "worksheets/" not in m.filename for m in members):
        raise InputError(
            f"{label} holds more than {MAX_DOCUMENT // MB} MB of text. Save it as CSV."
        )
    # It warns of every feature that it would drop on saving, and lets any error of its parsers out.
    warnings.filterwarnings("ignore", module="openpyxl")
    try:
        yield load_workbook(file, read_only=True, data_only=True, keep_links=False)
    except Exception as error:
        raise InputError(f"{label} is a damaged workbook. Save it again, or as CSV.") from error


def _sheet_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str):
        return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), value).replace("\r\n", "\n")
    if isinstance(value, datetime) and "h" not in cell.number_format.lower():
        value = value.date() if value.time() == time() else value
    elif type(value) is int and not cell.number_format.strip("0"):
        return str(value).zfill(len(cell.number_format))  # A code such as 00123.
    elif type(value) in (int, float) and (currency := _CURRENCY.search(cell.number_format)):
        return f"{_text(value)} {currency[1] or currency[2]}"
    return _text(value)


def parquet_cells(label: str, file: IO[bytes]) -> Iterator[Item]:
    """The column names, as line 0, and then the rows."""
    with _parquet(label, file) as table:
        yield Item(0, table.schema_arrow.names)
        for number, row in enumerate(_parquet_rows(table), 1):
            yield _row(number, [_text(value) for value in row.values()])


def parquet_records(label: str, file: IO[bytes]) -> Iterator[Item]:
    """The rows as JSON would hold them, if any column is nested."""
    with _parquet(label, file) as table:
        if any(pa.types.is_nested(field.type) for field in table.schema_arrow):
            for number, row in enumerate(_parquet_rows(table), 1):
                yield Item(number, _plain(row))


@contextmanager
def _parquet(label: str, file: IO[bytes]) -> Iterator[pq.ParquetFile]:
    try:
        size = file.seek(0, 2)
        table = pq.ParquetFile(file, buffer_size=MB, pre_buffer=False)
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        check_unpacked(label, sum(group.total_byte_size for group in groups), size)
        yield table
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{label} is a damaged Parquet file. Export it again.") from error


def _parquet_rows(table: pq.ParquetFile) -> Iterator[dict[str, Any]]:
    for batch in table.iter_batches(_BATCH_ROWS, use_threads=False):
        yield from batch.to_pylist(maps_as_pydicts="lossy")


def _row(number: int, cells: list[str]) -> Item:
    if sum(map(len, cells)) > MAX_RECORD:
        return too_long(number, "\t".join(cells), MAX_RECORD)
    return Item(number, cells)


def _plain(value: Any) -> Any:
    # Arrow fills the keys that a record never had with nulls.
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value if value is None or isinstance(value, str | int | float) else _text(value)


def _text(value: Any) -> str:
    match value:
        case str():
            return value
        case None:
            return ""
        case float() if value != value:
            return ""
        case float():
            # Fifteen digits are what a spreadsheet shows: 0.1 + 0.2 is 0.3 there.
            return str(int(value)) if value.is_integer() else f"{Decimal(f'{value:.15g}'):f}"
        case date() | time():
            return value.isoformat()
        case bytes():
            return value.decode(errors="replace")
        case bool() | dict() | list():
            return msgspec.json.encode(_plain(value)).decode()
    return str(value)
