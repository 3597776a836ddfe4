"""The products of tau2-bench's retail database. Its items are our variants."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from msgspec import Struct

from shopcorpus.ingest.prices import parse_price
from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers import tau2_db
from shopcorpus.ingest.readers.catalog.assembly import Assembler, convert_variants
from shopcorpus.ingest.readers.grouping import convert_each
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.catalog import Variant
from shopcorpus.schemas.row import Row


class _Item(Struct):
    item_id: str
    available: bool
    price: float | None = None
    options: dict[str, Any] = {}


class _Product(Struct):
    product_id: str
    name: str
    variants: dict[str, Any]


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    build = Assembler("tau2", options)
    for source in sources:
        make = partial(_product, build, source)
        yield from convert_each(source, tau2_db.entries(source, "products"), _Product, make)


def _product(build: Assembler, source: Source, product: _Product, line: int) -> Sequence[Row]:
    def variant(item: _Item) -> Variant:
        price = parse_price(item.price, tau2_db.CURRENCY)
        return build.variant(item.item_id, price, available=item.available, options=item.options)

    items = (Item(line, item) for item in product.variants.values())
    variants = convert_variants(source, items, _Item, variant)
    return build.product(source, line, product.product_id, product.name, variants)


READER = Reader(name="tau2", detect=tau2_db.detect, read=_read)
