"""Orders from a table with a row for each line: a storefront's in layouts.toml, or any other."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from shopcorpus.ingest.readers.orders.assembly import PARCEL_FIELDS, Entry, OrderFile
from shopcorpus.ingest.readers.values import Cells, code
from shopcorpus.schemas.orders import Shipment
from shopcorpus.schemas.row import Row

PRODUCT_NAMES = ("title", "sku", "variant_id", "product_id")


class Sheet(OrderFile):
    """A file that lists orders without their lines adds to those that have them, as at Etsy."""

    def group(self, key: str, rows: list[Entry]) -> Iterator[Row]:
        listed, has_lines = self.files[0].listed, self._has_lines
        if has_lines or key not in self._detailed:
            cells = order_cells([listed[key], *rows] if key in listed else rows)
            head = self._head.of(self.source, rows[0].line, cells)
            # Etsy states it on one row of the order, and 0 on the others.
            charged = (row.shipping for row in rows if row.shipping.strip("0.,"))
            head.shipping = next(charged, head.shipping)
            lines = filter(is_line, rows) if has_lines else ()
            yield from self.order(head, lines, self.parcels([head]))

    def parcels(self, rows: Sequence[Entry]) -> list[Shipment]:
        sent = (row for row in rows[::-1] if any(code(getattr(row, f)) for f in PARCEL_FIELDS))
        return list({(parcel := self.shipment(row, row)).id: parcel for row in sent}.values())

    @cached_property
    def listed(self) -> dict[str, Entry]:
        return {code(row.order): row for f in self.files if not f._has_lines for row in f.rows()}

    @cached_property
    def _detailed(self) -> set[str]:
        return {code(row.order) for file in self.files if file._has_lines for row in file.rows()}

    @cached_property
    def _has_lines(self) -> bool:
        return self.layout.has(self.source, "title")

    @cached_property
    def _head(self) -> type[Entry]:
        files = [file for file in self.files if file is self or not file._has_lines]
        return self.layout.bind(Entry, list({name for f in files for name in f.source.header()}))


def is_line(row: Entry) -> bool:
    return any(getattr(row, field) for field in (*PRODUCT_NAMES, "quantity", "price"))


def order_cells(rows: Sequence[Entry]) -> Cells:
    """The first value in each column: exports state an order's own on one of its rows, or all."""
    return {name: cell.strip() for row in rows[::-1] for name, cell in row.items() if cell.strip()}
