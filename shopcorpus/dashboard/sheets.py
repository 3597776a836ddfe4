"""Lists as CSV files, in which a spreadsheet finds no formula."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence

# Spreadsheets skip leading space, and Chinese ones take the full-width signs too.
_FORMULA = re.compile(r"[\t\r\n]|[\s\ufeff\x00-\x1f]*[=+\-@＝＋－＠]")


def sheet(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    text = io.StringIO()
    # All is quoted, or a spreadsheet that splits at semicolons would find new cells in a text.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(columns)
    writer.writerows([_inert(row[column]) for column in columns] for row in rows)
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read Chinese.


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
