"""Where a table's header is, among the titles, notes and totals that people leave around it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from unicodedata import normalize

from shopcorpus.errors import InputError
from shopcorpus.ingest.containers.item import Item

SAMPLE_ROWS = 50

_VALUE = re.compile(r"^\W*\d|\d{3}|@|[.!。！]$|.{60}")
_FULL_WIDTH = re.compile(r"[０-９Ａ-Ｚａ-ｚ][０-９Ａ-Ｚａ-ｚ．，－ ]*")
_TOTALS = {"total", "totals", "grand total", "subtotal", "sum", "合计", "总计"}
_FLAGS = dict.fromkeys(("WAHR", "VRAI", "VERDADERO", "VERDADEIRO", "VERO", "WAAR"), "TRUE")
_FLAGS |= dict.fromkeys(("FALSCH", "FAUX", "FALSO", "ONWAAR"), "FALSE")


def tidy(cell: str) -> str:
    """Without the differences that a keyboard, a web page or macOS made."""
    if not cell.isascii():
        cell = normalize("NFKC" if _FULL_WIDTH.fullmatch(cell) else "NFC", cell).replace(
            "\xa0", " "
        )
    return cell.strip()


def is_value(cell: str) -> bool:
    """Whether a cell holds what no column is called: a number, an address, a sentence."""
    return bool(_VALUE.search(cell))


def checked(items: Iterator[Item], header: Item, may_be_padded: bool) -> Iterator[Item]:
    """The rows of a CSV file, in the light of the first few.

    A separator that is not quoted cuts a cell and shifts the rest, even if those are empty. And a
    spreadsheet saves a column of TRUE and FALSE in its own language.
    """
    sample, width = list(islice(items, SAMPLE_ROWS)), len(header.value)
    below = [item.value for item in sample if not item.error and item.line > header.line]
    worded = {at for row in below for at, cell in enumerate(row) if cell and cell not in _FLAGS}
    # Some exporters end every row but the header with a separator.
    widest = min((len(row) for row in below if may_be_padded and len(row) >= width), default=width)
    for item in chain(sample, items):
        line, cells, error = item
        if not error and len(cells) > widest and line > header.line:
            item = Item(line, "\t".join(cells), _too_wide(cells, width))
        elif not error and not _FLAGS.keys().isdisjoint(cells):
            cells[:] = (c if at in worded else _FLAGS.get(c, c) for at, c in enumerate(cells))
        yield item


def find_header(sample: Sequence[Item]) -> Item | None:
    """The first row that is about as full as the table's rows, or that plainly names them."""
    rows = [item for item in sample if not item.error]
    if not rows:
        return None
    counts = [sum(map(bool, item.value)) for item in rows]
    full = max(2, sorted(counts)[len(counts) * 3 // 4] * 0.75)
    for index, (item, count) in enumerate(zip(rows, counts, strict=True)):
        if count < 2 or re.match(r"# \w.*[:|]", item.value[0]):
            continue
        if _are_names(item.value) and counts.count(count) * 2 > len(counts):
            return item
        below, below_count = (
            (rows[index + 1].value, counts[index + 1]) if rows[index + 1 :] else ([], 0)
        )
        if (
            below_count > count
            and _are_names(below)
            and not (count >= full and all(item.value[1:]))
        ):
            continue  # A title, or the names of groups of columns.
        if count >= full or (_are_names(item.value) and (count > 2 or below_count >= full)):
            return item
    return rows[0]


def _are_names(cells: list[str]) -> bool:
    return not any(map(is_value, cells))


def column_names(cells: Sequence[str]) -> list[str]:
    """Lower case, evenly spaced and distinct."""
    names: dict[str, None] = {}
    for position, cell in enumerate(cells, 1):
        name = " ".join(normalize("NFKC", cell).lower().split()) or f"column {position}"
        names[f"{name} ({position})" if name in names else name] = None
    return list(names)


def rows(items: Iterable[Item], header: Item, label: str) -> Iterator[Item]:
    """The rows below the header, as dicts. A header that comes again is passed over."""
    names = column_names(header.value)

    class Row(dict[str, str]):
        def __missing__(self, name: str) -> str:
            raise InputError(
                f"{label} has no column `{name}`. Export all columns, or check --format."
            )

    for item in items:
        line, cells, error = item
        if error:
            yield item
        elif line <= header.line or cells == header.value:
            continue
        elif fault := _fault(cells, len(names)):
            yield Item(line, "\t".join(cells), fault)
        else:
            yield Item(line, Row(zip(names, chain(cells, repeat("")), strict=False)))


def _fault(cells: list[str], width: int) -> str:
    if len(cells) > width and any(cells[width:]):
        return _too_wide(cells, width)
    if len(cells) == 1 and width > 2:
        return f"the row has 1 cell and the header {width}"
    if cells[0].lower().rstrip(":：") in _TOTALS and not any(map(str.isalpha, "".join(cells[1:]))):
        return "the row holds totals"
    return ""


def _too_wide(cells: list[str], width: int) -> str:
    return f"the row has {len(cells)} cells and the header {width}; is a separator not quoted?"
