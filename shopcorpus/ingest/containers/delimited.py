"""CSV with any usual separator. A stray quote costs its own line, not the rest of the file."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice
from typing import IO

from shopcorpus.ingest.containers.item import BAD, MAX_RECORD, Item, too_long

# A tie goes to the one that is least likely to be part of the text.
_SEPARATORS = "\t;|,"
_DECLARED = re.compile(r'"?sep=(.)"?\s*\n', re.IGNORECASE)
_SAMPLE_ROWS = 50

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD))


def find_separator(head: str) -> tuple[str, float]:
    """The separator that gives the most rows the same width, and their share of the rows.

    `csv.Sniffer` is misled by titles and broken rows, and CleverCSV stalls on one long cell.
    """
    if declared := _DECLARED.match(head):
        return declared[1], 1
    best, best_score = ",", (0.0, False)
    for separator in filter(head.__contains__, _SEPARATORS):
        table = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
        rows = list(islice((row for row in table if "".join(row).strip()), _SAMPLE_ROWS))
        if not (widths := [len(row) for row in rows if len(row) > 1]):
            continue
        # Rows may leave out their last cells, so those narrower than the first count for half.
        width, count = Counter(widths).most_common(1)[0]
        share = (count + sum(w != width and w <= widths[0] for w in widths) / 2) / len(rows)
        if (score := (share, widths[0] == width)) > best_score:
            best, best_score = separator, score
    return best, best_score[0]


def cells(file: IO[str], separator: str, bad_bytes: str) -> Iterator[Item]:
    lines = _Lines(file)
    table = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number, width = 1, 0
    while True:
        lines.start_row()
        try:
            row = next(table, None)
            if row is None:
                return
        except csv.Error:
            row = _loosely(lines.taken, separator, width)
            if row is None:
                lines.keep_first()
                row = _loosely(lines.taken, separator, width)
        raw = "".join(lines.taken)
        if len(raw) > MAX_RECORD:
            yield too_long(number, raw, MAX_RECORD)
        elif BAD in raw:
            yield Item(number, raw.strip(), bad_bytes)
        elif row is None:
            yield Item(number, raw.strip(), "a quote is not closed")
        elif not _is_preamble(raw, width):
            width = max(width, len(row))
            yield Item(number, row)
        number += len(lines.taken)


class _Lines:
    """Remembers the lines of the current row, so that they can be read again if it is broken."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file
        self._again: deque[str] = deque()
        self.start_row()

    def start_row(self) -> None:
        self.taken: list[str] = []
        self._size = 0

    def keep_first(self) -> None:
        self._again.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        if self._size > MAX_RECORD:
            raise csv.Error
        if not (line := self._again.popleft() if self._again else self._read()):
            raise StopIteration
        self.taken.append(line)
        self._size += len(line)
        return line

    def _read(self) -> str:
        line = rest = self._file.readline(MAX_RECORD + 1)
        while len(rest) > MAX_RECORD and not rest.endswith("\n"):
            rest = self._file.readline(MAX_RECORD + 1)
        if len(line) > MAX_RECORD:
            return line
        # Files that were joined end to end have a byte-order mark at each joint.
        return line.replace("\0", "").removeprefix("\ufeff") or (line and "\n")


def _loosely(lines: list[str], separator: str, width: int) -> list[str] | None:
    """A row that breaks the quoting rules, if there is still only one way to read it."""
    text = "".join(lines).rstrip(" \n")
    try:
        [row] = csv.reader([text], delimiter=separator, skipinitialspace=True, strict=True)
    except csv.Error:
        # Tab-separated exports seldom quote at all, so a quote there is part of the text.
        row = text.split(separator)
        quotes_are_text = separator == "\t" or all(cell.count('"') % 2 == 0 for cell in row)
        if len(lines) > 1 or not quotes_are_text or width not in (0, len(row)):
            return None
        return [re.sub(r'^\s*"([^"]*)"\s*$', r"\1", cell) for cell in row]
    return row


def _is_preamble(raw: str, width: int) -> bool:
    return (not width and bool(_DECLARED.match(raw))) or (raw[:3] == "```" and len(raw) < 12)
