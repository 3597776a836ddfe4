"""A table of parcels: an order number with a carrier, a tracking number or dates."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

from shopcorpus.ingest.columns import Columns
from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers.grouping import convert_each
from shopcorpus.ingest.readers.layouts import Layout
from shopcorpus.ingest.readers.orders.assembly import PARCEL_FIELDS
from shopcorpus.ingest.readers.orders.sheet import ORDER_COLUMNS, PlainSheet
from shopcorpus.ingest.readers.values import columns, known_fields
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.orders import Shipment
from shopcorpus.schemas.row import Row

_COLUMNS = columns("shipment-table", "order")
_PURCHASE_FIELDS = {"title", "sku", "product_id", "price", "total", "lines", "customer", "time"}


def are_parcels(fields: Collection[str]) -> bool:
    """A table that also says what was bought, when or for how much holds orders."""
    return not set(PARCEL_FIELDS).isdisjoint(fields) and _PURCHASE_FIELDS.isdisjoint(fields)


def read_parcels(source: Source, options: ReadOptions, names: Columns = _COLUMNS) -> Iterator[Row]:
    sheet = PlainSheet(Layout("table"), source, options, lambda s: names.read(s, options.mapping))
    return convert_each(source, sheet.read(), object, partial(_parcel, sheet))


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    for source in sources:
        yield from read_parcels(source, options)


def _detect(source: Source) -> bool:
    return _COLUMNS.fit(source) and are_parcels(known_fields(ORDER_COLUMNS, source))


def _parcel(sheet: PlainSheet, row: Any, _: int) -> list[Shipment]:
    if not (parcels := sheet.parcels([row])):
        raise ValueError("the row has no carrier, tracking number or date")
    return parcels


READER = Reader(name="shipments", detect=_detect, read=_read, columns=_COLUMNS)
