"""A table of parcels: an order number with a carrier, a tracking number or dates."""

from collections.abc import Collection, Iterator, Sequence

from shopcorpus.ingest.columns import Columns
from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers.layouts import Layout
from shopcorpus.ingest.readers.orders.assembly import PARCEL_FIELDS, Entry
from shopcorpus.ingest.readers.orders.sheet import ORDER_COLUMNS, Sheet
from shopcorpus.ingest.readers.values import columns, known_fields
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.row import Row

_COLUMNS = columns("shipment-table", "order")
_PURCHASE_FIELDS = {"title", "sku", "product_id", "price", "total", "lines", "customer", "time"}


def are_parcels(fields: Collection[str]) -> bool:
    """A table that also says what was bought, when or for how much holds orders."""
    return not set(PARCEL_FIELDS).isdisjoint(fields) and _PURCHASE_FIELDS.isdisjoint(fields)


class _Parcels(Sheet):
    def record(self, head: Entry) -> Iterator[Row]:
        if not (parcels := self.parcels([head])):
            raise ValueError("the row has no carrier, tracking number or date")
        yield from parcels


def read_parcels(source: Source, options: ReadOptions, names: Columns = _COLUMNS) -> Iterator[Row]:
    layout = Layout("table", records="*")
    return _Parcels(layout, source, options, lambda s: names.read(s, options.mapping)).convert()


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    for source in sources:
        yield from read_parcels(source, options)


def _detect(source: Source) -> bool:
    return _COLUMNS.fit(source) and are_parcels(known_fields(ORDER_COLUMNS, source))


READER = Reader(name="shipments", detect=_detect, read=_read, columns=_COLUMNS)
