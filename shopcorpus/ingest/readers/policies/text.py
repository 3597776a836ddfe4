"""A policy as plain text."""

from shopcorpus.ingest.readers.policies import markdown
from shopcorpus.ingest.readers.policies.document import Page, file_reader
from shopcorpus.ingest.readers.policies.headings import guess_headings, has_headings
from shopcorpus.ingest.readers.policies.questions import COLUMNS
from shopcorpus.ingest.source import Source


def _detect(source: Source) -> bool:
    # Prose can have as many commas on each line as a table has.
    is_text = source.form in ("text", "csv") and not COLUMNS.fit(source)
    return source.suffix in (".txt", ".text", "") and is_text


def _load(source: Source) -> Page:
    page = markdown.load(source.text())
    return page if has_headings(page.text) else page._replace(text=guess_headings(page.text))


READER = file_reader("text", _detect, _load)
