"""A policy as plain text or a Word document. Where neither marks headings, they are guessed."""

from shopcorpus.ingest.readers.policies import html, markdown
from shopcorpus.ingest.readers.policies.document import Page, file_reader
from shopcorpus.ingest.readers.policies.headings import guess_headings, has_headings
from shopcorpus.ingest.readers.policies.questions import COLUMNS
from shopcorpus.ingest.source import Source


def _detect(source: Source) -> bool:
    # Prose can have as many commas on each line as a table has.
    is_text = source.form in ("text", "csv") and not COLUMNS.fit(source)
    return source.suffix in (".txt", ".text", "") and is_text


def _load(source: Source) -> Page:
    text = source.text()
    page = html.load(text, bold=True) if source.form == "docx" else markdown.load(text)
    return page if has_headings(page.text) else page._replace(text=guess_headings(page.text))


READERS = [
    file_reader("docx", lambda s: s.form == "docx", _load),
    file_reader("text", _detect, _load),
]
