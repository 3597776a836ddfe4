"""Customers, their orders and the parcels that carry them."""

from datetime import datetime
from typing import Literal

from shopcorpus.schemas.row import Record, ShopRow

OrderStatus = Literal["pending", "shipped", "delivered", "cancelled", "returned"]


class Address(Record, kw_only=True, frozen=True):
    name: str = ""
    line1: str = ""
    line2: str = ""
    city: str = ""
    region: str = ""
    postal_code: str = ""
    country: str = ""
    phone: str = ""


class PaymentMethod(Record, kw_only=True, frozen=True):
    id: str
    kind: str
    """Such as `credit_card`, `paypal` or `gift_card`."""
    balance_minor: int | None = None
    """What is left on a gift card; None where there is no limit."""


class Customer(ShopRow, kw_only=True, frozen=True):
    source_id: str
    """The id that orders and dialogues carry as `customer_id`."""
    name: str = ""
    email: str = ""
    phone: str = ""
    address: Address | None = None
    tier: str = ""
    payment_methods: tuple[PaymentMethod, ...] = ()
    generated: bool = False


class OrderLine(Record, kw_only=True, frozen=True):
    """A line as it was sold. It stands alone, since its product may have left the catalog."""

    title: str
    quantity: int
    price_minor: int | None = None
    """For one unit."""
    options: dict[str, str] = {}
    sku: str = ""
    product_source_id: str = ""
    variant_source_id: str = ""


class Payment(Record, kw_only=True, frozen=True):
    kind: Literal["payment", "refund"]
    amount_minor: int
    method_id: str = ""


class Order(ShopRow, kw_only=True, frozen=True):
    source_id: str
    """The order number that the customer knows."""
    customer_id: str | None = None
    status: OrderStatus
    lines: tuple[OrderLine, ...]
    currency: str
    placed_at: datetime | None = None
    address: Address | None = None
    shipping_minor: int = 0
    payments: tuple[Payment, ...] = ()
    generated: bool = False


class Shipment(ShopRow, kw_only=True, frozen=True):
    order_source_id: str
    carrier: str = ""
    tracking: str = ""
    shipped_at: datetime | None = None
    expected_at: datetime | None = None
    delivered_at: datetime | None = None
    generated: bool = False
