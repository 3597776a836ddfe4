"""Any table or JSON records of products, by well-known column names or through `--map`."""

from collections.abc import Iterator, Sequence
from functools import partial

from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers.catalog.assembly import Assembler
from shopcorpus.ingest.readers.catalog.listings import read_listings
from shopcorpus.ingest.readers.values import columns, unnested
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.row import Row

_COLUMNS = columns("product-table", "title")


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    build = Assembler("table", options)
    for source in sources:
        yield from read_listings(source, partial(_rows, source, options), build)


def _rows(source: Source, options: ReadOptions) -> Iterator[Item]:
    items = _COLUMNS.read(source, options.mapping)
    # Inside a product's list of variants, an id and a title are the variant's own.
    return unnested(items, "variants", "product-table", {"id": "variant_id", "title": "options"})


READER = Reader(name="table", detect=_COLUMNS.fit, read=_read, columns=_COLUMNS)
