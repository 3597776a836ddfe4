"""A Google Merchant Center feed: RSS or Atom XML, or a table with Google's attribute names."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import msgspec

from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers.catalog.assembly import Assembler
from shopcorpus.ingest.readers.catalog.feed_xml import feed_entries, is_feed
from shopcorpus.ingest.readers.catalog.listings import read_listings
from shopcorpus.ingest.readers.values import Cells, bare, columns, vocabulary
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.row import Row

_COLUMNS = columns("google-products", "id", "title", "available")
_OWN_COLUMNS = {"link", "imagelink", "itemgroupid", "googleproductcategory"}
_FIELDS = {
    bare(name): field
    for field, names in vocabulary("google-products").items()
    for name in (field, *names)
} | {"summary": "description"}
_REPEATED = {"category", "more_images"}


def _detect(source: Source) -> bool:
    if source.header():
        return not _OWN_COLUMNS.isdisjoint(map(bare, source.header())) and _COLUMNS.fit(source)
    return is_feed(source)


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    build = Assembler("google", options)
    for source in sources:
        yield from read_listings(source, partial(_listings, source), build)


def _listings(source: Source) -> Iterator[Item]:
    items = _COLUMNS.read(source, {}) if source.header() else map(_cells, feed_entries(source))
    return (item if item.error else Item(item.line, _listing(item.value)) for item in items)


def _cells(entry: Item) -> Item:
    if entry.error:
        return entry
    found: dict[str, list[str]] = {}
    for name, text in entry.value:
        if field := _FIELDS.get(bare(name)):
            found.setdefault(field, []).append(text)
    cells = {
        field: msgspec.json.encode(texts).decode() if field in _REPEATED else texts[0]
        for field, texts in found.items()
    }
    return Item(entry.line, cells)


def _listing(row: Cells) -> Cells:
    """An item's id is its variant's id, and a category given as Google's number says nothing."""
    category = re.sub(r"^\d+( - |$)", "", row.get("more_categories", ""))
    return row | {"variant_id": row.get("id", ""), "more_categories": category}


READER = Reader(name="google-merchant", detect=_detect, read=_read)
