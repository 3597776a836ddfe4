"""A policy as a PDF with a text layer. Larger or bolder lines are its headings."""

import logging
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from shopcorpus.ingest.readers.policies.document import Page, file_reader
from shopcorpus.ingest.readers.policies.headings import guess_headings
from shopcorpus.ingest.source import Source

if TYPE_CHECKING:
    from pypdf import PageObject

_MAX_PAGES = 2000
_LONGEST_HEADING = 120
_PAGE_NUMBER = re.compile(r"(?i)[-– ]*(?:page |第 ?)?\d{1,4}(?: ?(?:of|/) ?\d+| ?页)?[-– ]*")
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})


@dataclass
class _Line:
    text: str
    y: float
    style: tuple[int, bool]
    """The size and the boldness of its plainest letters."""


def _load(source: Source) -> Page:
    from pypdf import PdfReader

    # Its warnings quote the file, and its parsers let any kind of error out.
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    with source.seekable() as file:
        try:
            pages = PdfReader(file).pages
            lines = [list(_lines(page)) for page in pages] if len(pages) <= _MAX_PAGES else None
        except Exception as error:
            raise ValueError("the PDF is damaged or encrypted; save it again") from error
    if lines is None:
        raise ValueError(f"the PDF has more than the limit of {_MAX_PAGES:,} pages")
    if not any(lines):
        raise ValueError("the PDF has no text layer; if it is a scan, run OCR on it first")
    return Page(_markdown(_without_margins(lines)).translate(_LIGATURES))


def _lines(page: "PageObject") -> Iterator[_Line]:
    pieces: list[_Line] = []

    def visit(text: str, page_matrix: Any, matrix: Any, font: Any, size: float) -> None:
        scale = math.hypot(*matrix[2:4]) * math.hypot(*page_matrix[2:4])
        is_bold = "bold" in str((font or {}).get("/BaseFont", "")).lower()
        y = matrix[5] * page_matrix[3] + page_matrix[5]
        for part in re.split("(\n)", text):
            pieces.append(_Line(part, y, (round(abs(size) * scale), is_bold)))

    page.extract_text(visitor_text=visit)
    line: list[_Line] = []
    for piece in [*pieces, _Line("\n", 0, (0, False))]:
        line.append(piece)
        if piece.text == "\n":
            if inked := [part for part in line if part.text.strip()]:
                text = " ".join("".join(part.text for part in line).split())
                yield _Line(text, inked[0].y, min(part.style for part in inked))
            line = []


def _without_margins(pages: Sequence[list[_Line]]) -> list[_Line]:
    """Without page numbers, and the header or footer that most pages repeat."""

    def shape(line: _Line) -> tuple[str, int]:
        return re.sub(r"\d+", "0", line.text), round(line.y)

    edges = [page[:2] + page[-2:] for page in pages]
    repeats = Counter(found for edge in edges for found in set(map(shape, edge)))
    margins = {
        id(line)
        for edge in edges
        for line in edge
        if repeats[shape(line)] > max(2, len(pages) / 2)
        or (line in (edge[0], edge[-1]) and _PAGE_NUMBER.fullmatch(line.text))
    }
    return [line for page in pages for line in page if id(line) not in margins]


def _markdown(lines: Sequence[_Line]) -> str:
    letters: Counter[tuple[int, bool]] = Counter()
    for line in lines:
        letters[line.style] += len(line.text)
    body = max(letters, key=lambda style: letters[style], default=(0, False))
    blocks = _paragraphs(lines)
    headings = [b for b in blocks if b.style > body and _could_be_heading(b.text)]
    if not headings:
        return guess_headings("\n\n".join(block.text for block in blocks))
    styles = sorted({block.style for block in headings}, reverse=True)
    # The largest style is the title's only if nothing else has it.
    top = 1 if sum(block.style == styles[0] for block in headings) == 1 else 2
    for block in headings:
        block.text = f"{'#' * min(top + styles.index(block.style), 6)} {block.text}"
    return "\n\n".join(block.text for block in blocks)


def _could_be_heading(text: str) -> bool:
    return len(text) <= _LONGEST_HEADING and not text.endswith((".", ",", "。"))


def _paragraphs(lines: Sequence[_Line]) -> list[_Line]:
    """Lines joined where the page's width, and not the writer, ended them."""
    widths = sorted(len(line.text) for line in lines)
    full = 0.7 * widths[len(widths) * 9 // 10] if widths else 0
    blocks: list[_Line] = []
    for above, line in zip([None, *lines], lines, strict=False):
        if above and above.style == line.style and _runs_on(above, line, full):
            is_chinese = above.text[-1] > "\u2e7f" and line.text[0] > "\u2e7f"
            blocks[-1].text += ("" if is_chinese or above.text[-1] == "-" else " ") + line.text
        else:
            blocks.append(_Line(re.sub(r"^[•◦▪\uf0b7] *", "- ", line.text), line.y, line.style))
    return blocks


def _runs_on(above: _Line, line: _Line, full: float) -> bool:
    if re.match(r"[•◦▪\uf0b7]|[-*] |\d{1,2}[.)] ", line.text):
        return False
    is_close = abs(above.y - line.y) <= 1.7 * line.style[0]
    return line.text[0].islower() or (is_close and len(above.text) >= full)


READER = file_reader("pdf", lambda source: source.form == "pdf", _load)
