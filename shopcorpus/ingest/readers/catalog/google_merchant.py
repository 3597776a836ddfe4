"""A Google Merchant Center feed: RSS or Atom XML, or a table with Google's attribute names."""

from collections.abc import Iterator, Sequence
from functools import partial

import msgspec

from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers.catalog.assembly import Assembler
from shopcorpus.ingest.readers.catalog.feed_xml import feed_entries, is_feed
from shopcorpus.ingest.readers.catalog.listings import read_listings
from shopcorpus.ingest.readers.layouts import layouts
from shopcorpus.ingest.readers.values import Cells, bare, split
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.row import Row

_LAYOUT = layouts("catalog")["google-merchant"]
_ELEMENTS = [bare(name) for column in _LAYOUT.columns.values() for name in split(column.names)]
_REPEATED = {"producttype", "additionalimagelink"}


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    build = Assembler(_LAYOUT.platform, options)
    for source in sources:
        yield from read_listings(source, partial(_listings, source), build)


def _listings(source: Source) -> Iterator[Item]:
    is_table = bool(source.header())
    fields = _LAYOUT.readers(dict, source.header() or list(dict.fromkeys(_ELEMENTS))).items()
    for line, value, error in _LAYOUT.rows_of(source) if is_table else feed_entries(source):
        cells = value if error or is_table else _elements(value)
        yield Item(line, cells if error else {field: read(cells) for field, read in fields}, error)


def _elements(entry: list[tuple[str, str]]) -> Cells:
    found: dict[str, list[str]] = {}
    for name, text in entry:
        found.setdefault(bare(name), []).append(text)
    return {
        name: msgspec.json.encode(texts).decode() if name in _REPEATED else texts[0]
        for name, texts in found.items()
    }


READER = Reader(name=_LAYOUT.name, detect=lambda s: _LAYOUT.detect(s) or is_feed(s), read=_read)
