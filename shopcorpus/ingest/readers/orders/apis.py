"""Orders that come as JSON: from Shopify's Admin API, tau2-bench and ECom-Bench."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import msgspec

from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers import ecom_bench, shopify_api, tau2_db
from shopcorpus.ingest.readers.layouts import layouts
from shopcorpus.ingest.readers.orders.assembly import Entry, OrderFile
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.money import format_money
from shopcorpus.schemas.orders import Payment, PaymentMethod
from shopcorpus.schemas.row import Row

_LAYOUTS = layouts("orders")
_UNDER_WAY = ("已揽收", "已发货", "运输中", "派送中")


def _shopify(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    pages = shopify_api.Pages("order")
    for source in sources:
        file = OrderFile.of_json(_LAYOUTS["shopify-api"], Entry, source, pages.resources, options)
        yield from file.each(_shopify_order)
    yield from pages.missing()


def _shopify_order(file: OrderFile, head: Any) -> Iterator[Row]:
    if cut := shopify_api.cut_short(head, "line_items"):
        raise ValueError(f"{shopify_api.CUT_SHORT} the order's {cut}, so its totals would be false")
    sent = [row for row in head.inner(head.parcels) if row.state.lower() in ("", "success")]
    if sent and all(row.delivered_at or row.arrived for row in sent):
        head.status = "delivered"
    parcels = []
    for row in sent:
        numbers = [{"company": row.carrier, "number": n} for n in row.numbers or [row.tracking]]
        for label in head.inner(row.labels or numbers):
            row.carrier, row.tracking = label.carrier, label.tracking
            parcels.append(file.shipment(row, head))
    head.payment_method, currency = " + ".join(map(str, head.gateways)), file.currency(head)
    if not file.amount(head.refunded, currency):
        made = (row for row in head.inner(head.payments) if row.state.lower() in ("", "success"))
        refunds = (file.amount(row.total, currency) for row in made if row.kind.lower() == "refund")
        head.refunded = f"{format_money(sum(filter(None, refunds)), currency)}"
    return file.order(head, head.inner(head.lines), parcels)


def _is_shopify(source: Source) -> bool:
    statuses = {"financial_status", "display_financial_status"}
    return shopify_api.holds(source, "order", "name", statuses)


def _tau2(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    for source in sources:
        users, orders = (
            OrderFile.of_json(
                _LAYOUTS["tau2"], Entry, source, partial(tau2_db.entries, table=name), options
            )
            for name in ("users", "orders")
        )
        orders.customers = users.customers
        yield from users.each(_tau2_customer)
        yield from orders.each(_tau2_order)


def _tau2_customer(file: OrderFile, user: Any) -> Iterator[Row]:
    methods = (
        PaymentMethod(
            id=row.method, kind=row.kind, balance_minor=file.amount(row.total, row.currency)
        )
        for row in user.inner(user.payments)
    )
    return file.customer(user, methods)


def _tau2_order(file: OrderFile, head: Any) -> Iterator[Row]:
    """It lists an item once for each unit, and its tools act on those entries one by one."""
    parcels = head.inner({"tracking_id": number} for number in head.parcels)
    payments = [
        {
            "kind": row.kind,
            "amount_minor": file.amount(row.total, row.currency),
            "method_id": row.method,
        }
        for row in head.inner(head.payments)
    ]
    sent = [file.shipment(row, head) for row in parcels]
    return file.order(head, head.inner(head.lines), sent, msgspec.convert(payments, list[Payment]))


def _ecom(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    """Only `logistics.json` dates an order."""
    placed: dict[str, str] = {}

    def parcel(file: OrderFile, row: Any) -> Iterator[Row]:
        def first(*statuses: str) -> str:
            times = (event.time for event in row.inner(row.events) if event.status in statuses)
            return min(filter(None, times), key=lambda time: str(file.time(time)), default="")

        placed[row.order], row.shipped_at = first("已创建"), first(*_UNDER_WAY)
        yield file.shipment(row, row)

    def order(file: OrderFile, head: Any) -> Iterator[Row]:
        head.time, head.address = placed.get(head.order, ""), head.district + head.address
        return file.order(head, head.inner(head.lines))

    for kind, make in ((ecom_bench.PARCEL, parcel), (ecom_bench.ORDER, order)):
        records = partial(ecom_bench.entries, kind=kind)
        for source in (source for source in sources if _ecom_kind(source) == kind):
            yield from OrderFile.of_json(
                _LAYOUTS["ecom-bench"], Entry, source, records, options
            ).each(make)


def _ecom_kind(source: Source) -> str:
    return ecom_bench.PARCEL if ecom_bench.holds(source, ecom_bench.PARCEL) else ecom_bench.ORDER


READERS = [
    Reader(name="shopify-api", detect=_is_shopify, read=_shopify),
    Reader(name="tau2", detect=tau2_db.detect, read=_tau2),
    Reader(name="ecom-bench", detect=lambda s: ecom_bench.holds(s, _ecom_kind(s)), read=_ecom),
]
