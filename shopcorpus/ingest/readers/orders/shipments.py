"""A table of parcels: an order number with a carrier, a tracking number or dates."""

from collections.abc import Iterator, Sequence
from functools import partial

from shopcorpus.ingest.reader import Reader, ReadOptions, convert
from shopcorpus.ingest.readers.orders.assembly import Assembler
from shopcorpus.ingest.readers.orders.sheet import Sheet
from shopcorpus.ingest.readers.values import Cells, columns
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.orders import Shipment
from shopcorpus.schemas.row import Row

_COLUMNS = columns("shipment-table", "order")


def _detect(source: Source) -> bool:
    """A table that also says what was bought, or for how much, holds orders."""
    parcel = ("carrier", "tracking", "shipped_at", "delivered_at")
    purchase = ("title", "sku", "product_id", "price", "total", "lines", "customer")
    return any(
        columns("shipment-table", "order", field).fit(source) for field in parcel
    ) and not any(columns("order-table", field).fit(source) for field in purchase)


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    for source in sources:
        read = partial(_COLUMNS.read, source, options.mapping)
        sheet = Sheet(Assembler("table", source, options), read)
        yield from convert(source, read(), Cells, partial(_shipment, sheet))


def _shipment(sheet: Sheet, row: Cells, line: int) -> Shipment:
    if (shipment := sheet.shipment(row, line)) is None:
        raise ValueError("the row has no carrier, tracking number or date")
    return shipment


READER = Reader(name="shipments", detect=_detect, read=_read, columns=_COLUMNS)
