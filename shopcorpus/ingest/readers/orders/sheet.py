"""Orders from a table with a row for each line: a storefront's in layouts.toml, or any other."""

from collections.abc import Iterator, Sequence
from functools import partial

from shopcorpus.ingest.columns import Columns
from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers.fields import Plain, Read
from shopcorpus.ingest.readers.layouts import Layout, layouts
from shopcorpus.ingest.readers.orders.assembly import PARCEL_FIELDS, Entry, OrderFile
from shopcorpus.ingest.readers.values import Cells, code, identifier, parse_options, vocabulary
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.orders import Order, Payment, Shipment
from shopcorpus.schemas.row import Row

ORDER_COLUMNS = Columns(
    names=vocabulary("shipment-table") | vocabulary("order-table"), required=("order",)
)
_PRODUCT_NAMES = {"title", "sku", "variant_id", "product_id"}


class PlainEntry(Plain, Entry):
    @property
    def choices(self) -> dict[str, str]:  # type: ignore[override]
        own = {name: self[name] for name in ("color", "size") if name in self}
        return own | parse_options(self.get("options", ""))


def plain_file(source: Source, read: Read, options: ReadOptions) -> OrderFile:
    """`read` gives rows keyed as the order table in vocabulary.toml is."""
    return OrderFile(Layout("table"), source, lambda: PlainEntry.wrap(source, read()), options)


def read_orders(source: Source, read: Read, options: ReadOptions) -> Iterator[Row]:
    file = plain_file(source, read, options)
    return file.groups(_number, partial(_plain_order, file))


def parcels_of(file: OrderFile, rows: Sequence[Entry]) -> list[Shipment]:
    sent = (row for row in rows[::-1] if any(code(getattr(row, f)) for f in PARCEL_FIELDS))
    return list({(parcel := file.shipment(row, row)).id: parcel for row in sent}.values())


def _plain_order(file: OrderFile, _: str, rows: list[Entry]) -> Iterator[Row]:
    rows, outdated = file.latest(
        rows, lambda row: (*(getattr(row, f) for f in _PRODUCT_NAMES), *dict(row.choices).values())
    )
    head = PlainEntry.of(file.source, rows[0].line, _order_cells(rows))
    # A table may have a row for each order, and not say what was in it.
    lines = [row for row in rows if _PRODUCT_NAMES & row.keys() and _is_line(row)]
    # A column called `total` holds the order's, on one row or on all, or else each line's.
    currency = file.currency(head)
    totals = [total for row in rows if (total := file.amount(row.total, currency)) is not None]
    sold = (file.line(row, currency) for row in lines)
    by_line = len(set(totals)) > 1 or (
        len(totals) > 1 and totals == [(line.price_minor or 0) * line.quantity for line in sold]
    )
    paid = sum(totals if by_line else totals[:1])
    payment = Payment(kind="payment", amount_minor=paid, method_id=head.payment_method)
    yield from outdated
    yield from file.order(head, lines, parcels_of(file, rows), [payment])


def _read(layout: Layout, sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    """A file that lists orders without their lines adds to those that have them, as at Etsy."""
    lists = [source for source in sources if not layout.has(source, "title")]
    items = (item for source in lists for item in Entry.table(layout, source)())
    listed = {code(item.value.order): item.value for item in items if not item.error}
    detailed: set[str] = set()

    def order(file: OrderFile, shape: type[Entry], number: str, rows: list[Entry]) -> Iterator[Row]:
        if file.source not in lists or number not in detailed:
            cells = _order_cells([listed[number], *rows] if number in listed else rows)
            head = shape.of(file.source, rows[0].line, cells)
            lines = [] if file.source in lists else filter(_is_line, rows)
            yield from file.order(head, lines, parcels_of(file, [head]))

    for source in sorted(sources, key=lambda source: source in lists):
        file = OrderFile(layout, source, Entry.table(layout, source), options)
        header = dict.fromkeys(name for one in (source, *lists) for name in one.header())
        for row in file.groups(_number, partial(order, file, layout.bind(Entry, list(header)))):
            if lists and isinstance(row, Order):
                detailed.add(row.source_id)
            yield row


def _number(row: Entry) -> list[str]:
    return [identifier(row.order)]


def _is_line(row: Entry) -> bool:
    return bool(
        row.title or row.sku or row.variant_id or row.product_id or row.quantity or row.price
    )


def _order_cells(rows: Sequence[Entry]) -> Cells:
    """The first value in each column: exports state an order's own on one of its rows, or all."""
    return {name: cell.strip() for row in rows[::-1] for name, cell in row.items() if cell.strip()}


READERS = [
    Reader(
        name=layout.name, detect=layout.detect, read=partial(_read, layout), allowed=layout.allowed
    )
    for layout in layouts("orders").values()
    if layout.marks
]
