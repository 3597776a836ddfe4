"""Any table or JSON records of orders: a row per order or per line, perhaps with its parcel."""

from collections.abc import Iterator, Sequence
from functools import partial

from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers.orders.sheet import ORDER_COLUMNS, read_orders
from shopcorpus.ingest.readers.orders.tracking import are_parcels, read_parcels
from shopcorpus.ingest.readers.values import known_fields, unnested
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.row import Row

# Inside an order's list of lines, these names are the line's own.
_IN_A_LINE = {"order": "product_id", "customer_name": "title", "total": "line_total"}


def _detect(source: Source) -> bool:
    """A catalog has an `id` and a price too, but names no buyer."""
    fields = known_fields(ORDER_COLUMNS, source)
    if fields.get("order") == "id" and not fields.keys() & {"customer", "email", "lines"}:
        return False
    bought = {"title", "sku", "product_id", "variant_id", "total", "lines", "status", "time"}
    return bool(fields.keys() & bought) and not are_parcels(fields)


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    for source in sources:
        if are_parcels(ORDER_COLUMNS.resolve(source, options.mapping)):
            yield from read_parcels(source, options, ORDER_COLUMNS)
        else:
            yield from read_orders(source, partial(_rows, source, options), options)


def _rows(source: Source, options: ReadOptions) -> Iterator[Item]:
    mapping = dict(options.mapping)
    if "item-price" in source.header() and "price" not in mapping:  # Amazon's is a whole line's.
        mapping.setdefault("line_total", "item-price")
    return unnested(ORDER_COLUMNS.read(source, mapping), "lines", "order-table", _IN_A_LINE)


READER = Reader(name="table", detect=_detect, read=_read, columns=ORDER_COLUMNS)
