"""Any table or JSON records of orders: a row per order or per line, perhaps with its parcel."""

from collections.abc import Iterator, Sequence
from functools import partial

from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers.orders.assembly import Assembler, customer_id, order_status
from shopcorpus.ingest.readers.orders.sheet import ORDER_COLUMNS, Sheet, address, order_cells
from shopcorpus.ingest.readers.orders.tracking import are_parcels, read_parcels
from shopcorpus.ingest.readers.values import code, known_fields, unnested
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.orders import OrderLine, OrderStatus, Payment, Shipment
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
            sheet = Sheet(Assembler("table", source, options), partial(_rows, source, options))
            yield from sheet.orders(_order)


def _rows(source: Source, options: ReadOptions) -> Iterator[Item]:
    mapping = dict(options.mapping)
    if "item-price" in source.header() and "price" not in mapping:  # Amazon's is a whole line's.
        mapping.setdefault("line_total", "item-price")
    return unnested(ORDER_COLUMNS.read(source, mapping), "lines", "order-table", _IN_A_LINE)


def _order(sheet: Sheet, number: str, items: list[Item]) -> Iterator[Row]:
    head = order_cells(items)
    currency = sheet.currency(head)
    lines = sheet.lines(items, currency)
    found = (sheet.shipment(item.value, item.line) for item in reversed(items))
    parcels = list({parcel.id: parcel for parcel in found if parcel}.values())
    totals = [sheet.amount(item.value, "total", currency) for item in items]
    paid, method = _total(totals, lines), head.get("payment_method", "")
    order = sheet.build.order(
        items[0].line,
        number,
        customer_id=customer_id(head.get("customer"), head.get("email", "")),
        status=_status(order_status(head.get("status", "")), parcels),
        lines=lines,
        currency=currency,
        placed_at=sheet.time(head, "time"),
        address=address(head),
        shipping_minor=sheet.amount(head, "shipping", currency) or 0,
        payments=[Payment(kind="payment", amount_minor=paid, method_id=method)],
    )
    yield order
    yield from sheet.build.buyer(
        order,
        name=head.get("customer_name", ""),
        email=head.get("email", ""),
        phone=code(head.get("phone")),
    )
    yield from parcels


def _total(totals: list[int | None], lines: list[OrderLine]) -> int:
    """A column called `total` holds the order's, on one row or on all, or else each line's."""
    stated = [total for total in totals if total is not None]
    by_line = stated == [(line.price_minor or 0) * line.quantity for line in lines]
    return sum(stated if by_line or len(set(stated)) > 1 else stated[:1])


def _status(stated: OrderStatus | None, parcels: list[Shipment]) -> OrderStatus:
    if parcels and stated in (None, "shipped") and all(parcel.delivered_at for parcel in parcels):
        return "delivered"
    sent = any(parcel.shipped_at or parcel.tracking for parcel in parcels)
    return stated or ("shipped" if sent else "pending")


READER = Reader(name="table", detect=_detect, read=_read, columns=ORDER_COLUMNS)
