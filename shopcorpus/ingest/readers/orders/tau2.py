"""The customers, orders and parcels of tau2-bench's retail database."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

from msgspec import Struct

from shopcorpus.ingest.prices import minor_units
from shopcorpus.ingest.reader import Reader, ReadOptions, convert
from shopcorpus.ingest.readers import tau2_db
from shopcorpus.ingest.readers.grouping import convert_each
from shopcorpus.ingest.readers.orders.assembly import Assembler, order_status
from shopcorpus.ingest.readers.values import named_values
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.orders import Address, Customer, OrderLine, Payment, PaymentMethod
from shopcorpus.schemas.row import Row


class _Address(Struct):
    address1: str = ""
    address2: str = ""
    city: str = ""
    state: str = ""
    zip: str = ""
    country: str = ""


class _Name(Struct):
    first_name: str
    last_name: str


class _Method(Struct):
    id: str
    source: str
    balance: Decimal | None = None


class _User(Struct):
    user_id: str
    name: _Name
    address: _Address
    email: str
    payment_methods: dict[str, _Method] = {}


class _Item(Struct):
    name: str
    product_id: str
    item_id: str
    price: Decimal
    options: dict[str, Any] = {}


class _Fulfillment(Struct):
    tracking_id: list[str]


class _Transaction(Struct):
    transaction_type: Literal["payment", "refund"]
    amount: Decimal
    payment_method_id: str


class _Order(Struct):
    order_id: str
    user_id: str
    address: _Address
    items: list[_Item]
    status: str
    fulfillments: list[_Fulfillment] = []
    payment_history: list[_Transaction] = []


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    for source in sources:
        file = _File(Assembler("tau2", source, options))
        yield from convert(source, tau2_db.entries(source, "users"), _User, file.customer)
        yield from convert_each(source, tau2_db.entries(source, "orders"), _Order, file.order)


@dataclass
class _File:
    build: Assembler

    def customer(self, user: _User, line: int) -> Customer:
        methods = (
            PaymentMethod(
                id=method.id,
                kind=method.source,
                balance_minor=None if method.balance is None else _minor(method.balance),
            )
            for method in user.payment_methods.values()
        )
        return self.build.customer(
            line,
            user.user_id,
            name=f"{user.name.first_name} {user.name.last_name}",
            email=user.email,
            address=_address(user.address),
            payment_methods=tuple(methods),
        )

    def order(self, order: _Order, line: int) -> Iterator[Row]:
        yield self.build.order(
            line,
            order.order_id,
            customer_id=order.user_id,
            status=order_status(order.status) or "pending",
            lines=map(_line, order.items),
            currency=tau2_db.CURRENCY,
            address=_address(order.address),
            payments=map(_payment, order.payment_history),
        )
        for fulfillment in order.fulfillments:
            for tracking in fulfillment.tracking_id:
                yield self.build.shipment(line, order.order_id, tracking=tracking)


def _line(item: _Item) -> OrderLine:
    """tau2 lists an item once for each unit, and its tools act on those entries one by one."""
    return OrderLine(
        title=item.name,
        quantity=1,
        price_minor=_minor(item.price),
        options=named_values(item.options),
        product_source_id=item.product_id,
        variant_source_id=item.item_id,
    )


def _payment(transaction: _Transaction) -> Payment:
    return Payment(
        kind=transaction.transaction_type,
        amount_minor=_minor(transaction.amount),
        method_id=transaction.payment_method_id,
    )


def _address(address: _Address) -> Address:
    return Address(
        line1=address.address1,
        line2=address.address2,
        city=address.city,
        region=address.state,
        postal_code=address.zip,
        country=address.country,
    )


def _minor(amount: Decimal) -> int:
    return minor_units(amount, tau2_db.CURRENCY) or 0


READER = Reader(name="tau2", detect=tau2_db.detect, read=_read)
