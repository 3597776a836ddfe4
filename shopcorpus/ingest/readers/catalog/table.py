"""Any table or JSON records of products, by well-known column names or through `--map`."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from shopcorpus.ingest.columns import Columns
from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers.catalog.assembly import Assembler
from shopcorpus.ingest.readers.catalog.listings import read_listings
from shopcorpus.ingest.readers.values import columns, known_fields, unnested
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.row import Row

log = logging.getLogger(__name__)

_COLUMNS = columns("product-table", "title")
_FULL_PRICE = replace(
    _COLUMNS, names={f: n for f, n in _COLUMNS.names.items() if f != "sale_price"}
)
_TELLING = {"id", "price", "description", "category", "brand", "sku", "stock", "variants"}
_ORDERS = Columns(
    names={"order": ["order id", "order number", "lineitem name"]}, required=("order",)
)


def _detect(source: Source) -> bool:
    """A title is not enough: pages and orders have them too."""
    return not _TELLING.isdisjoint(known_fields(_COLUMNS, source)) and not _ORDERS.fit(source)


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    build = Assembler("table", options)
    for source in sources:
        if not _COLUMNS.resolve(source, options.mapping).keys() & {"price", "variants"}:
            log.warning(
                "%s has no known price column. If it has prices, add --map price=COLUMN.", source
            )
        yield from read_listings(source, partial(_rows, source, options), build)


def _rows(source: Source, options: ReadOptions) -> Iterator[Item]:
    # A price that the user named is the price, whatever sale price the file also has.
    is_priced = "price" in options.mapping and "sale_price" not in options.mapping
    items = (_FULL_PRICE if is_priced else _COLUMNS).read(source, options.mapping)
    # Inside a product's list of variants, an id and a title are the variant's own.
    return unnested(items, "variants", "product-table", {"id": "variant_id", "title": "options"})


READER = Reader(name="table", detect=_detect, read=_read, columns=_COLUMNS)
