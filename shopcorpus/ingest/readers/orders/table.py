"""Any table or JSON records of orders or parcels: a row for each, or for each line."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, partial

from shopcorpus.ingest.columns import Columns
from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers.layouts import Layout
from shopcorpus.ingest.readers.orders.assembly import PARCEL_FIELDS, Entry
from shopcorpus.ingest.readers.orders.sheet import PRODUCT_NAMES, Sheet, is_line, order_cells
from shopcorpus.ingest.readers.values import known_fields, parse_options, unnested, vocabulary
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.orders import Payment
from shopcorpus.schemas.row import Row

_PARCELS = Columns(vocabulary("shipment-table"), ("order",))
_ORDERS = Columns({**_PARCELS.names, **vocabulary("order-table")}, ("order",))
_PURCHASE_FIELDS = {"title", "sku", "product_id", "price", "total", "lines", "customer", "time"}
# Inside an order's list of lines, these names are the line's own.
_IN_A_LINE = {"order": "product_id", "customer_name": "title", "total": "line_total"}


class _Orders(Sheet):
    def records(self) -> Iterator[Item]:
        mapping = dict(self.options.mapping)
        if "item-price" in self.source.header() and "price" not in mapping:
            mapping.setdefault("line_total", "item-price")  # Amazon's is a whole line's.
        return unnested(_ORDERS.read(self.source, mapping), "lines", "order-table", _IN_A_LINE)

    def group(self, key: str, rows: list[Entry]) -> Iterator[Row]:
        for row in rows:
            own = {name: row[name] for name in ("color", "size") if name in row}
            row.choices = tuple((own | parse_options(row.get("options", ""))).items())
        rows, outdated = self.latest(rows, lambda r: (*map(r.get, PRODUCT_NAMES), r.choices))
        newest = sorted(rows, key=lambda r: str(self.updated_at(r.updated_at) or ""), reverse=True)
        [head] = rows[0].inner([order_cells(newest)])
        # A table may have a row for each order, and not say what was in it.
        lines = [row for row in rows if row.keys() & PRODUCT_NAMES and is_line(row)]
        # A column called `total` holds the order's, on one row or on all, or else each line's.
        currency = self.currency(head)
        totals = [total for row in rows if (total := self.amount(row.total, currency)) is not None]
        by_line = len(set(totals)) > 1
        if len(totals) > 1 and not by_line:
            sold = (self.line(row, currency) for row in lines)
            sums = [(line.price_minor or 0) * line.quantity for line in sold]
            by_line = totals == sums if any(sums) else self._totals_vary
        paid = sum(totals if by_line else totals[:1])
        payment = Payment(kind="payment", amount_minor=paid, method_id=head.payment_method)
        yield from outdated
        yield from self.order(head, lines, self.parcels(rows), [payment])

    @cached_property
    def _totals_vary(self) -> bool:
        """Whether some order of the file has two, so that they are its lines'."""
        first: dict[tuple[str, str], str] = {}
        rows = (row for row in self.rows() if row.total.strip("0.,"))
        return any(first.setdefault((r.order, r.updated_at), r.total) != r.total for r in rows)


class _Parcels(Sheet):
    def record(self, head: Entry) -> Iterator[Row]:
        if not (parcels := self.parcels([head])):
            raise ValueError("the row has no carrier, tracking number or date")
        yield from parcels


def _are_parcels(fields: Collection[str]) -> bool:
    """A table that also says what was bought, when or for how much holds orders."""
    return not set(PARCEL_FIELDS).isdisjoint(fields) and _PURCHASE_FIELDS.isdisjoint(fields)


def _has_parcels(source: Source) -> bool:
    return _PARCELS.fit(source) and _are_parcels(known_fields(_ORDERS, source))


def _has_orders(source: Source) -> bool:
    """A catalog has an `id` and a price too, but names no buyer."""
    fields = known_fields(_ORDERS, source)
    if fields.get("order") == "id" and not fields.keys() & {"customer", "email", "lines"}:
        return False
    bought = {*PRODUCT_NAMES, "total", "lines", "status", "time"}
    return bool(fields.keys() & bought) and not _are_parcels(fields)


def _read(names: Columns, sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    for source in sources:
        if names is _PARCELS or _are_parcels(names.resolve(source, options.mapping)):
            rows = partial(names.read, mapping=options.mapping)
            yield from _Parcels(Layout("table", records="*"), source, options, rows).convert()
        else:
            yield from _Orders(Layout("table"), source, options).convert()


READERS = [
    Reader(name="table", detect=_has_orders, read=partial(_read, _ORDERS), columns=_ORDERS),
    Reader(name="shipments", detect=_has_parcels, read=partial(_read, _PARCELS), columns=_PARCELS),
]
