"""What the readers of order tables share: a file's numbers and dates, and an order's cells."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime

from shopcorpus.ingest.columns import Columns
from shopcorpus.ingest.dates import DateColumn
from shopcorpus.ingest.prices import PriceColumn, parse_currency
from shopcorpus.ingest.readers.grouping import convert_groups
from shopcorpus.ingest.readers.orders.assembly import Assembler
from shopcorpus.ingest.readers.values import (
    Cells,
    cells_of,
    code,
    identifier,
    parse_options,
    vocabulary,
)
from shopcorpus.ingest.source import Item
from shopcorpus.schemas.orders import Address, OrderLine, Shipment
from shopcorpus.schemas.row import Row

_AMOUNTS = ("price", "line_total", "total", "shipping", "refunded", "outstanding")
_PRODUCT_NAMES = ("title", "sku", "variant_id", "product_id")
_LINE_FIELDS = (*_PRODUCT_NAMES, "quantity", "price")
_PARCEL_TIMES = ("shipped_at", "expected_at", "delivered_at")
PARCEL_FIELDS = ("carrier", "tracking", *_PARCEL_TIMES)
ORDER_COLUMNS = Columns(
    names=vocabulary("shipment-table") | vocabulary("order-table"), required=("order",)
)


class Sheet:
    """A table whose rows are keyed as the order tables in vocabulary.toml are."""

    def __init__(self, build: Assembler, read: Callable[[], Iterable[Item]]) -> None:
        self.build = build
        self._read = read
        self._numbers = PriceColumn(cells_of(read, *_AMOUNTS), build.options.decimal)
        self._dates = DateColumn(cells_of(read, "time", *_PARCEL_TIMES), build.options.date_order)

    def orders(self, make: Callable[["Sheet", str, list[Item]], Iterable[Row]]) -> Iterator[Row]:
        """An order that lacked a line would state false totals, so it stands or falls whole."""
        return convert_groups(
            self.build.source,
            self._read,
            lambda row: [identifier(row["order"])],
            lambda number, items: make(self, number, items),
        )

    def currency(self, row: Cells) -> str:
        stated = parse_currency(row.get("currency", ""), self.build.options.currency)
        if row.get("currency"):
            return stated
        prices = (self._numbers.parse(row.get(field), stated) for field in _AMOUNTS)
        return next(
            (price.currency for price in prices if price and price.currency != stated), stated
        )

    def amount(self, row: Cells, field: str, currency: str) -> int | None:
        price = self._numbers.parse(row.get(field), currency)
        if price and price.currency != currency:
            raise ValueError(f"the order mixes {price.currency} and {currency}")
        return price.minor if price else None

    def time(self, row: Cells, field: str) -> datetime | None:
        return self._dates.parse(row.get(field))

    def lines(self, items: Sequence[Item], currency: str) -> list[OrderLine]:
        """Empty where the table has a row for each order and does not say what was in it."""
        rows = (item.value for item in items if not item.value.keys().isdisjoint(_PRODUCT_NAMES))
        return [self._line(row, currency) for row in rows if any(map(row.get, _LINE_FIELDS))]

    def shipment(self, row: Cells, line: int) -> Shipment | None:
        """None if the row says nothing about a parcel."""
        if not any(code(row.get(field)) for field in PARCEL_FIELDS):
            return None
        return self.build.shipment(
            line,
            identifier(row["order"]),
            carrier=row.get("carrier", ""),
            tracking=row.get("tracking", ""),
            shipped_at=self.time(row, "shipped_at"),
            expected_at=self.time(row, "expected_at"),
            delivered_at=self.time(row, "delivered_at"),
        )

    def _line(self, row: Cells, currency: str) -> OrderLine:
        quantity = self._numbers.count(row.get("quantity"))
        if quantity is None and "quantity" in row:
            raise ValueError("a line of the order has no quantity")
        price = self.amount(row, "price", currency)
        if price is None and (total := self.amount(row, "line_total", currency)) is not None:
            price = round(total / (quantity or 1))
        options = {name: code(row[name]) for name in ("color", "size") if code(row.get(name))}
        return OrderLine(
            title=_product_name(row),
            quantity=1 if quantity is None else quantity,
            price_minor=price,
            options=options | parse_options(row.get("options", "")),
            sku=code(row.get("sku")),
            product_source_id=identifier(row.get("product_id")),
            variant_source_id=identifier(row.get("variant_id")),
        )


def order_cells(items: Sequence[Item]) -> Cells:
    """The first value in each column: exports state an order's own on one of its rows, or all."""
    return {k: v.strip() for item in reversed(items) for k, v in item.value.items() if v.strip()}


def address(row: Cells) -> Address:
    return Address(
        name=row.get("recipient", ""),
        line1=row.get("address", ""),
        line2=row.get("address2", ""),
        city=row.get("city", ""),
        region=row.get("region", ""),
        postal_code=code(row.get("postal_code")),
        country=row.get("country", ""),
        phone=code(row.get("recipient_phone")),
    )


def _product_name(row: Cells) -> str:
    names = (code(row.get(field)) for field in _PRODUCT_NAMES)
    if name := next(filter(None, names), ""):
        return name
    raise ValueError("a line of the order names no product")
