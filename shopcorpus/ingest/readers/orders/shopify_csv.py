"""Shopify's order export: a row per line item, the first of which describes the order."""

from collections.abc import Iterator, Sequence
from functools import partial

from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers.orders.assembly import Assembler, customer_id
from shopcorpus.ingest.readers.orders.sheet import Sheet, address, order_cells
from shopcorpus.ingest.readers.orders.shopify_status import UNPAID, status_of
from shopcorpus.ingest.readers.values import code, columns
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.orders import Payment
from shopcorpus.schemas.row import Row

_COLUMNS = columns("shopify-orders", "order", "title", "quantity")


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    for source in sources:
        sheet = Sheet(Assembler("shopify", source, options), partial(_COLUMNS.read, source, {}))
        yield from sheet.orders(_order)


def _order(sheet: Sheet, number: str, items: list[Item]) -> Iterator[Row]:
    head, line = order_cells(items), items[0].line
    currency = sheet.currency(head)
    total, owed, refunded, shipping = (
        sheet.amount(head, field, currency) or 0
        for field in ("total", "outstanding", "refunded", "shipping")
    )
    financial, method = head.get("financial_status", "").lower(), head.get("payment_method", "")
    paid = 0 if financial in UNPAID else total - owed * (financial == "partially_paid")
    order = sheet.build.order(
        line,
        number,
        customer_id=customer_id(None, head.get("email", "")),
        status=status_of(
            financial, head.get("fulfillment_status", ""), cancelled="cancelled_at" in head
        ),
        lines=sheet.lines(items, currency),
        currency=currency,
        placed_at=sheet.time(head, "time"),
        address=address(head),
        shipping_minor=shipping,
        payments=[
            Payment(kind="payment", amount_minor=paid, method_id=method),
            Payment(kind="refund", amount_minor=refunded, method_id=method),
        ],
    )
    yield order
    yield from sheet.build.buyer(
        order,
        name=head.get("billing_name", ""),
        email=head.get("email", ""),
        phone=code(head.get("phone") or head.get("billing_phone")),
    )
    if shipment := sheet.shipment(head, line):
        yield shipment


READER = Reader(
    name="shopify-csv", detect=lambda source: "lineitem name" in source.header(), read=_read
)
