"""ECom-Bench's `orders.json` and `logistics.json`. Only the latter dates an order."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from functools import partial

from msgspec import Struct, field

from shopcorpus.ingest.prices import minor_units
from shopcorpus.ingest.reader import Reader, ReadOptions, convert
from shopcorpus.ingest.readers.ecom_bench import CURRENCY, ORDER, PARCEL, entries, holds, local_time
from shopcorpus.ingest.readers.grouping import convert_each
from shopcorpus.ingest.readers.orders.assembly import Assembler, order_status
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.orders import Address, OrderLine, Payment, Shipment
from shopcorpus.schemas.row import Row

_CREATED = "已创建"
_UNDER_WAY = {"已揽收", "已发货", "运输中", "派送中"}


class _Line(Struct):
    product_id: str = field(name="商品ID")
    price: Decimal = field(name="单价")
    quantity: int = field(name="数量")


class _Address(Struct):
    name: str = field(name="收件人姓名", default="")
    phone: str = field(name="电话号码", default="")
    country: str = field(name="国家", default="")
    province: str = field(name="省份", default="")
    city: str = field(name="城市", default="")
    district: str = field(name="区县", default="")
    street: str = field(name="详细地址", default="")


class _Order(Struct):
    number: str = field(name="订单ID")
    customer: str = field(name="用户ID")
    status: str = field(name="订单状态")
    total: Decimal = field(name="订单总金额")
    lines: list[_Line] = field(name=ORDER)
    address: _Address = field(name="收货地址")
    payment_method: str = field(name="支付方式", default="")


class _Event(Struct):
    time: str | None = field(name="时间", default=None)
    status: str | None = field(name="状态", default=None)


class _Parcel(Struct):
    key: str
    tracking: str = field(name=PARCEL)
    carrier: str = field(name="物流公司", default="")
    expected: str | None = field(name="预计送达时间", default=None)
    delivered: str | None = field(name="实际送达时间", default=None)
    events: list[_Event] = field(name="物流轨迹", default=[])


def _detect(source: Source) -> bool:
    return holds(source, ORDER) or holds(source, PARCEL)


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    placed: dict[str, datetime | None] = {}
    for source in sorted(sources, key=lambda source: not holds(source, PARCEL)):
        build = Assembler("ecom-bench", source, options)
        if holds(source, PARCEL):
            parcels = entries(source, PARCEL)
            yield from convert(source, parcels, _Parcel, partial(_shipment, build, placed))
        else:
            orders = entries(source, ORDER)
            yield from convert_each(source, orders, _Order, partial(_order, build, placed))


def _shipment(
    build: Assembler, placed: dict[str, datetime | None], parcel: _Parcel, line: int
) -> Shipment:
    def first(*statuses: str) -> datetime | None:
        times = (local_time(event.time) for event in parcel.events if event.status in statuses)
        return min(filter(None, times), default=None)

    placed[parcel.key] = first(_CREATED)
    return build.shipment(
        line,
        parcel.key,
        carrier=parcel.carrier,
        tracking=parcel.tracking,
        shipped_at=first(*_UNDER_WAY),
        expected_at=local_time(parcel.expected),
        delivered_at=local_time(parcel.delivered),
    )


def _order(
    build: Assembler, placed: dict[str, datetime | None], record: _Order, line: int
) -> Iterator[Row]:
    to = record.address
    total = minor_units(record.total, CURRENCY) or 0
    order = build.order(
        line,
        record.number,
        customer_id=record.customer or None,
        status=order_status(record.status) or "pending",
        lines=map(_line, record.lines),
        currency=CURRENCY,
        placed_at=placed.get(record.number),
        address=Address(
            name=to.name,
            line1=to.district + to.street,
            city=to.city,
            region=to.province,
            country=to.country,
            phone=to.phone,
        ),
        payments=[Payment(kind="payment", amount_minor=total, method_id=record.payment_method)],
    )
    yield order
    yield from build.buyer(order)


def _line(line: _Line) -> OrderLine:
    """It names its product only by id, until it is linked to the catalog."""
    return OrderLine(
        title=line.product_id,
        quantity=line.quantity,
        price_minor=minor_units(line.price, CURRENCY),
        product_source_id=line.product_id,
        variant_source_id=line.product_id,
    )


READER = Reader(name="ecom-bench", detect=_detect, read=_read)
