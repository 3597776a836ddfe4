"""Orders from a table with a row for each line: a storefront's in layouts.toml, or any other."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from shopcorpus.ingest.columns import Columns
from shopcorpus.ingest.reader import ReadOptions
from shopcorpus.ingest.readers.layouts import Layout
from shopcorpus.ingest.readers.orders.assembly import PARCEL_FIELDS, Entry, OrderFile
from shopcorpus.ingest.readers.values import Cells, code, parse_options, vocabulary
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.orders import Payment, Shipment
from shopcorpus.schemas.row import Row

ORDER_COLUMNS = Columns(
    names=vocabulary("shipment-table") | vocabulary("order-table"), required=("order",)
)
_PRODUCT_NAMES = ("title", "sku", "variant_id", "product_id")


class Sheet(OrderFile):
    """A file that lists orders without their lines adds to those that have them, as at Etsy."""

    def group(self, key: str, rows: list[Entry]) -> Iterator[Row]:
        listed, has_lines = self.files[0].listed, self._has_lines
        if has_lines or key not in self._detailed:
            cells = _order_cells([listed[key], *rows] if key in listed else rows)
            head = self._head.of(self.source, rows[0].line, cells)
            # Etsy states it on one row of the order, and 0 on the others.
            charged = (row.shipping for row in rows if row.shipping.strip("0.,"))
            head.shipping = next(charged, head.shipping)
            lines = filter(_is_line, rows) if has_lines else ()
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


class PlainSheet(Sheet):
    def group(self, key: str, rows: list[Entry]) -> Iterator[Row]:
        for row in rows:
            own = {name: row[name] for name in ("color", "size") if name in row}
            row.choices = tuple((own | parse_options(row.get("options", ""))).items())
        rows, outdated = self.latest(rows, lambda r: (*map(r.get, _PRODUCT_NAMES), r.choices))
        newest = sorted(rows, key=lambda r: str(self.updated_at(r.updated_at) or ""), reverse=True)
        [head] = rows[0].inner([_order_cells(newest)])
        # A table may have a row for each order, and not say what was in it.
        lines = [row for row in rows if row.keys() & _PRODUCT_NAMES and _is_line(row)]
        # A column called `total` holds the order's, on one row or on all, or else each line's.
        currency = self.currency(head)
        totals = [total for row in rows if (total := self.amount(row.total, currency)) is not None]
        sold = (self.line(row, currency) for row in lines)
        by_line = len(set(totals)) > 1 or (
            len(totals) > 1 and totals == [(line.price_minor or 0) * line.quantity for line in sold]
        )
        paid = sum(totals if by_line else totals[:1])
        payment = Payment(kind="payment", amount_minor=paid, method_id=head.payment_method)
        yield from outdated
        yield from self.order(head, lines, self.parcels(rows), [payment])


def read_orders(
    source: Source, read: Callable[[], Iterable[Item]], options: ReadOptions
) -> Iterator[Row]:
    """`read` gives rows keyed as the order table in vocabulary.toml is."""
    return PlainSheet(Layout("table"), source, options, lambda _: read()).convert()


def _is_line(row: Entry) -> bool:
    return any(getattr(row, field) for field in (*_PRODUCT_NAMES, "quantity", "price"))


def _order_cells(rows: Sequence[Entry]) -> Cells:
    """The first value in each column: exports state an order's own on one of its rows, or all."""
    return {name: cell.strip() for row in rows[::-1] for name, cell in row.items() if cell.strip()}
