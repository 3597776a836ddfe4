"""A table with a page in each row, as a storefront or a help centre exports them."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from shopcorpus.ingest.columns import Columns
from shopcorpus.ingest.markup import is_html
from shopcorpus.ingest.reader import Reader, ReadOptions, convert
from shopcorpus.ingest.readers.policies import html, markdown
from shopcorpus.ingest.readers.policies.document import Page, document
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.catalog import Document
from shopcorpus.schemas.row import Row

COLUMNS = Columns(
    names={
        "title": ("title", "page title", "post title", "name", "标题"),
        "text": ("content", "body html", "body", "post content", "html", "内容", "正文"),
        "id": ("identifier", "handle", "slug", "url key", "post name"),
        "published": ("is active", "published", "post status", "status"),
        "valid_from": ("effective date", "effective from", "effective", "生效日期"),
    },
    required=("title", "text"),
)

_UNPUBLISHED = {"0", "false", "no", "draft", "private", "trash", "archived", "disabled"}
# Magento's template directives, whose quotes break the tag that they stand in.
_DIRECTIVE = re.compile(r"\{\{[^{}]*\}\}")


def _detect(source: Source) -> bool:
    # A catalog has titles and bodies too.
    return COLUMNS.fit(source) and not any("price" in name for name in source.header())


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    for source in sources:
        rows = COLUMNS.read(source, options.mapping)
        yield from convert(source, rows, dict[str, str], partial(_page, source, options))


def _page(source: Source, options: ReadOptions, row: dict[str, str], line: int) -> Document:
    if row.get("published", "").lower() in _UNPUBLISHED:
        raise ValueError("the page is not published")
    content = _DIRECTIVE.sub("", row["text"])
    text = (html.load(content) if is_html(content) else markdown.load(content)).text
    page = Page(text, " ".join(row["title"].split()), row.get("valid_from", ""))
    return document(source, page, options, key=row.get("id") or page.title, line=line)


READER = Reader(name="pages", detect=_detect, read=_read, columns=COLUMNS)
