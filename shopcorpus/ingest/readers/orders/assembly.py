"""Builds orders, customers and shipments by the rules that hold on every platform."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, cast

from msgspec import convert

from shopcorpus.ingest.readers.fields import Fields, File
from shopcorpus.ingest.readers.values import (
    bare,
    code,
    identifier,
    label,
    meaning,
    named_values,
    sku,
)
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
from shopcorpus.schemas.row import Row

PARCEL_FIELDS = ("carrier", "tracking", "shipped_at", "expected_at", "delivered_at")
_MOST_UNITS = 10**9
_UNPAID = {"pending", "voided", "expired", "unpaid"}
_STOPPED = {"voided", "expired", "restocked", "cancelled", "canceled"}
_SENT = {"fulfilled", "partial", "partiallyfulfilled"}
"""An order that is partly sent can no longer be changed, so it counts as shipped."""


class Entry(Fields):
    """A row about an order, or one of its lines, parcels or payments."""

    order = time = cancelled_at = status = financial_status = fulfillment_status = ""
    customer = customer_name = customer_updated_at = email = phone = ""
    recipient = address = address2 = city = region = postal_code = country = recipient_phone = ""
    currency = total = outstanding = refunded = shipping = payment_method = unpaid = ""
    title = variant_title = sku = product_id = variant_id = price = line_total = ""
    quantity: str | None = None
    carrier = tracking = shipped_at = expected_at = delivered_at = arrived = ""
    kind = method = failed = ""
    choices = lines = parcels = labels = numbers = events = tuple[Any, ...]()
    payments = refunds = methods = gateways = tuple[Any, ...]()


class OrderFile(File):
    ROW = Entry
    AMOUNTS = ("price", "line_total", "total", "shipping", "refunded", "outstanding")

    def owners(self, row: Entry) -> list[str]:
        return [identifier(row.order)]

    def record(self, head: Entry) -> Iterator[Row]:
        """An order that holds its lines, parcels and payments."""
        sent, parcels = [row for row in head.inner(head.parcels) if not row.failed], []
        if sent and all(row.delivered_at or row.arrived for row in sent):
            head.status = "delivered"
        for row in sent:
            numbers = [(row.carrier, str(number)) for number in row.numbers or [row.tracking]]
            labels = [(label.carrier, label.tracking) for label in row.inner(row.labels)]
            for row.carrier, row.tracking in labels or numbers:
                parcels.append(self.shipment(row, head))
        payments = [self._payment(row, head.currency) for row in head.inner(head.payments)]
        return self.order(head, head.inner(head.lines), parcels, payments)

    def order(
        self,
        head: Entry,
        lines: Iterable[Entry],
        parcels: Sequence[Shipment] = (),
        payments: Sequence[Payment] = (),
    ) -> Iterator[Row]:
        """An order that lacked a line would state false totals, so it stands or falls whole."""
        if not (number := identifier(head.order)):
            raise ValueError("the order has no number")
        currency = self.currency(head)
        order = Order(
            id=self.options.row_id(self.layout.platform, "order", number),
            source=self.source.name,
            line=head.line,
            source_id=number,
            customer_id=_customer_id(head),
            status=_status(head, parcels),
            lines=tuple(self.line(row, currency) for row in lines),
            currency=currency,
            placed_at=self.time(head.time),
            address=_address(head),
            shipping_minor=self.amount(head.shipping, currency) or 0,
            payments=tuple(p for p in payments or self._payments(head, currency) if p.amount_minor),
            updated_at=self.updated_at(head.updated_at),
        )
        yield order
        if order.customer_id:
            yield from self.customer(head)
        yield from parcels

    def customer(self, row: Entry, methods: Iterable[PaymentMethod] = ()) -> Iterator[Customer]:
        """As the file first describes them, and again if a later order has other details."""
        if not (source_id := _customer_id(row)):
            raise ValueError("the customer has no id")
        updated_at = self.updated_at(row.customer_updated_at or row.updated_at)
        known, since = self.customers.get(source_id, (None, None))
        if known and not (since and updated_at and updated_at > since):
            return
        customer = Customer(
            id=self.options.row_id(self.layout.platform, "customer", source_id),
            source=self.source.name,
            line=row.line,
            source_id=source_id,
            name=label(row.customer_name or row.recipient),
            email=identifier(row.email).lower(),
            phone=code(row.phone or row.recipient_phone),
            address=_address(row),
            payment_methods=tuple(methods),
            updated_at=updated_at,
        )
        details = customer.content_hash() if updated_at else "undated"
        self.customers[source_id] = details, updated_at
        if details != known:
            yield customer

    def shipment(self, row: Entry, head: Entry) -> Shipment:
        """Its id names no platform, so that a carrier's table updates the storefront's parcel."""
        if not (number := identifier(head.order)):
            raise ValueError("the shipment names no order")
        tracking = identifier(row.tracking)
        return Shipment(
            id=self.options.row_id("shipment", number.removeprefix("#"), tracking),
            source=self.source.name,
            line=row.line,
            order_source_id=number,
            carrier=label(row.carrier),
            tracking=tracking,
            shipped_at=self.time(row.shipped_at),
            expected_at=self.time(row.expected_at),
            delivered_at=self.time(row.delivered_at),
            updated_at=self.updated_at(row.updated_at or head.updated_at),
        )

    def line(self, row: Entry, currency: str) -> OrderLine:
        quantity = 1 if row.quantity is None else self.numbers.count(row.quantity)
        if quantity is None:
            raise ValueError("a line of the order has no quantity")
        if not 0 <= quantity < _MOST_UNITS:
            raise ValueError(f"an order cannot have {quantity} of an item")
        if not (title := code(row.title or row.sku or row.variant_id or row.product_id)):
            raise ValueError("a line of the order names no product")
        price = self.amount(row.price, currency)
        if price is None and (total := self.amount(row.line_total, currency)) is not None:
            price = round(total / (quantity or 1))
        return OrderLine(
            title=label(title),
            quantity=quantity,
            price_minor=price,
            options=named_values({"option": row.variant_title, **dict(row.choices)}),
            sku=sku(row.sku),
            product_source_id=identifier(row.product_id),
            variant_source_id="" if row.variant_id == "0" else identifier(row.variant_id),
        )

    def currency(self, head: Entry) -> str:
        stated = self.numbers.currency(head.currency, self.options.currency)
        if head.currency:
            return stated
        prices = (self.numbers.parse(getattr(head, field), stated) for field in self.AMOUNTS)
        return next((p.currency for p in prices if p and p.currency != stated), stated)

    def amount(self, cell: object, currency: str) -> int | None:
        price = self.numbers.parse(cell, currency)
        if price and price.currency != currency:
            raise ValueError(f"the order mixes {price.currency} and {currency}")
        return price.minor if price else None

    def _payment(self, row: Entry, currency: str) -> Payment:
        kind = convert(row.kind, Literal["payment", "refund"])
        amount = self.amount(row.total, currency) or 0
        return Payment(kind=kind, amount_minor=amount, method_id=row.method)

    def _payments(self, head: Entry, currency: str) -> Iterator[Payment]:
        financial, method = head.financial_status.lower(), head.payment_method
        if not head.unpaid and financial not in _UNPAID:
            owed = head.outstanding if financial == "partially_paid" else ""
            paid = (self.amount(head.total, currency) or 0) - (self.amount(owed, currency) or 0)
            yield Payment(kind="payment", amount_minor=paid, method_id=method)
        refunded = self.amount(head.refunded, currency) or 0
        yield Payment(kind="refund", amount_minor=refunded, method_id=method)

    @cached_property
    def customers(self) -> dict[str, tuple[str, datetime | None]]:
        return {}


def _customer_id(row: Entry) -> str | None:
    """The platform's id, else the e-mail address, else None for a guest."""
    known = identifier(row.customer)
    if known in ("", "0") or known.lower() == "guest":  # how WooCommerce and others mark a guest
        known = identifier(row.email)
    return (known.lower() if "@" in known else known) or None


def _status(head: Entry, parcels: Sequence[Shipment]) -> OrderStatus:
    stated = cast(OrderStatus | None, meaning("status", head.status))
    # Shopify and Squarespace keep one status for the money and one for the goods.
    money, goods = bare(head.financial_status), bare(head.fulfillment_status)
    if head.cancelled_at or money in _STOPPED or goods in _STOPPED:
        return "cancelled"
    if money == "refunded":
        return "returned" if goods in _SENT else "cancelled"
    if money or goods:
        is_delivered = stated == "delivered" and goods == "fulfilled"
        return "delivered" if is_delivered else "shipped" if goods in _SENT else "pending"
    if parcels and stated in (None, "shipped") and all(parcel.delivered_at for parcel in parcels):
        return "delivered"
    sent = any(parcel.shipped_at or parcel.tracking for parcel in parcels)
    return stated or ("shipped" if sent else "pending")


def _address(row: Entry) -> Address | None:
    address = Address(
        name=label(row.recipient),
        line1=row.address,
        line2=row.address2,
        city=row.city,
        region=row.region,
        postal_code=code(row.postal_code).removesuffix(".0"),
        country=row.country,
        phone=code(row.recipient_phone),
    )
    return None if address == Address() else address
