"""Builds orders, customers and shipments by the rules that hold on every platform."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import cast

from msgspec.structs import replace

from shopcorpus.ingest.reader import ReadOptions
from shopcorpus.ingest.readers.values import identifier, label, meaning
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.orders import (
    Address,
    Customer,
    Order,
    OrderLine,
    OrderStatus,
    Payment,
    PaymentMethod,
    Shipment,
)

_MOST_UNITS = 10**9


def order_status(cell: str) -> OrderStatus | None:
    return cast(OrderStatus | None, meaning("status", cell))


def customer_id(own_id: object, email: str) -> str | None:
    """The platform's id, else the e-mail address, else None for a guest."""
    known = identifier(own_id)
    if known in ("", "0") or known.lower() == "guest":  # how WooCommerce and others mark a guest
        known = identifier(email)
    return (known.lower() if "@" in known else known) or None


@dataclass
class Assembler:
    platform: str
    source: Source
    options: ReadOptions
    _buyers: set[str] = field(default_factory=set)

    def order(
        self,
        line: int,
        number: str,
        *,
        customer_id: str | None,
        status: OrderStatus,
        lines: Iterable[OrderLine],
        currency: str,
        placed_at: datetime | None = None,
        address: Address | None = None,
        shipping_minor: int = 0,
        payments: Iterable[Payment] = (),
    ) -> Order:
        if not number:
            raise ValueError("the order has no number")
        lines = tuple(replace(sold, title=label(sold.title)) for sold in lines)
        for sold in lines:
            if not 0 <= sold.quantity < _MOST_UNITS:
                raise ValueError(f"an order cannot have {sold.quantity} of an item")
        address = address and replace(address, name=label(address.name))
        return Order(
            id=self.options.row_id(self.platform, "order", number),
            source=self.source.name,
            line=line,
            source_id=number,
            customer_id=customer_id,
            status=status,
            lines=lines,
            currency=currency,
            placed_at=placed_at,
            address=None if address == Address() else address,
            shipping_minor=shipping_minor,
            payments=tuple(payment for payment in payments if payment.amount_minor),
        )

    def customer(
        self,
        line: int,
        source_id: str,
        *,
        name: str = "",
        email: str = "",
        phone: str = "",
        address: Address | None = None,
        payment_methods: tuple[PaymentMethod, ...] = (),
    ) -> Customer:
        return Customer(
            id=self.options.row_id(self.platform, "customer", source_id),
            source=self.source.name,
            line=line,
            source_id=source_id,
            name=label(name),
            email=identifier(email).lower(),
            phone=phone.strip(),
            address=address,
            payment_methods=payment_methods,
        )

    def buyer(
        self, order: Order, *, name: str = "", email: str = "", phone: str = ""
    ) -> Iterator[Customer]:
        """The order's customer, as the first of their orders in the file describes them."""
        if order.customer_id and order.customer_id not in self._buyers:
            self._buyers.add(order.customer_id)
            address = order.address or Address()
            yield self.customer(
                order.line or 0,
                order.customer_id,
                name=name.strip() or address.name,
                email=email,
                phone=phone or address.phone,
                address=order.address,
            )

    def shipment(
        self,
        line: int,
        number: str,
        *,
        carrier: str = "",
        tracking: str = "",
        shipped_at: datetime | None = None,
        expected_at: datetime | None = None,
        delivered_at: datetime | None = None,
    ) -> Shipment:
        """Its id names no platform, so that a carrier's table updates the storefront's parcel."""
        if not number:
            raise ValueError("the shipment names no order")
        tracking = identifier(tracking)
        return Shipment(
            id=self.options.row_id("shipment", number.removeprefix("#"), tracking),
            source=self.source.name,
            line=line,
            order_source_id=number,
            carrier=label(carrier),
            tracking=tracking,
            shipped_at=shipped_at,
            expected_at=expected_at,
            delivered_at=delivered_at,
        )
