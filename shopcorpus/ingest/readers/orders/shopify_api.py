"""Orders from Shopify's Admin API: REST, GraphQL or a bulk operation."""

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec import Struct, field

from shopcorpus.ingest.dates import parse_time
from shopcorpus.ingest.prices import minor_units
from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers.grouping import convert_each
from shopcorpus.ingest.readers.orders.assembly import Assembler, customer_id
from shopcorpus.ingest.readers.orders.shopify_status import UNPAID, status_of
from shopcorpus.ingest.readers.shopify_api import Money, first_resources, is_graphql, resources
from shopcorpus.ingest.readers.values import named_values
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.orders import Address, OrderLine, Payment, Shipment
from shopcorpus.schemas.row import Row


class _MoneySet(Struct):
    shop_money: Money | None = None


_Amount = _MoneySet | str | float | None


class _Reference(Struct):
    id: str = ""


class _Line(Struct):
    quantity: int
    title: str = ""
    name: str = ""
    variant_title: str = ""
    sku: str = ""
    price: _Amount = None
    original_unit_price_set: _Amount = None
    product_id: str = ""
    variant_id: str = ""
    product: _Reference = field(default_factory=_Reference)
    variant: _Reference = field(default_factory=_Reference)


class _Person(Struct):
    """A customer or an address."""

    id: str = ""
    name: str = ""
    display_name: str = ""
    first_name: str = ""
    last_name: str = ""
    email: str = ""
    phone: str = ""
    address1: str = ""
    address2: str = ""
    city: str = ""
    province_code: str = ""
    province: str = ""
    zip: str = ""
    country_code: str = ""
    country_code_v2: str = ""
    country: str = ""

    @property
    def full_name(self) -> str:
        return self.name or self.display_name or f"{self.first_name} {self.last_name}".strip()


class _Tracking(Struct):
    company: str = ""
    number: str = ""


class _Fulfillment(Struct):
    status: str = ""
    shipment_status: str = ""
    display_status: str = ""
    tracking_company: str = ""
    tracking_number: str = ""
    tracking_numbers: list[str] = []
    tracking_info: list[_Tracking] = []
    created_at: str = ""
    estimated_delivery_at: str = ""
    delivered_at: str = ""

    @property
    def delivered(self) -> bool:
        status = self.shipment_status or self.display_status
        return bool(self.delivered_at) or status.lower() in ("delivered", "picked_up")


class _Transaction(Struct):
    kind: str = ""
    status: str = "success"
    amount: _Amount = None


class _Refund(Struct):
    transactions: list[_Transaction] = []


class _Order(Struct):
    name: str
    email: str = ""
    contact_email: str = ""
    phone: str = ""
    customer: _Person = field(default_factory=_Person)
    shipping_address: _Person = field(default_factory=_Person)
    created_at: str = ""
    processed_at: str = ""
    cancelled_at: str = ""
    financial_status: str = ""
    display_financial_status: str = ""
    fulfillment_status: str = ""
    display_fulfillment_status: str = ""
    currency: str = ""
    currency_code: str = ""
    total_price: _Amount = None
    total_price_set: _MoneySet = field(default_factory=_MoneySet)
    total_outstanding: _Amount = None
    total_outstanding_set: _Amount = None
    total_shipping_price_set: _Amount = None
    total_refunded_set: _Amount = None
    payment_gateway_names: list[str] = []
    line_items: list[_Line] = []
    fulfillments: list[_Fulfillment] = []
    refunds: list[_Refund] = []


def _detect(source: Source) -> bool:
    return is_graphql(source, "order") or any(
        "name" in order and order.keys() & {"financial_status", "display_financial_status"}
        for order in first_resources(source, "order")
    )


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    for source in sources:
        make = partial(_order, Assembler("shopify", source, options))
        yield from convert_each(source, resources(source, "order"), _Order, make)


def _order(build: Assembler, record: _Order, line: int) -> Iterator[Row]:
    total = record.total_price_set.shop_money or Money("")
    currency = record.currency or record.currency_code or total.currency_code
    currency = currency or build.options.currency
    buyer = record.customer
    email = record.email or record.contact_email or buyer.email
    sent = [f for f in record.fulfillments if f.status.lower() in ("", "success")]
    financial = (record.financial_status or record.display_financial_status).lower()
    order = build.order(
        line,
        record.name,
        customer_id=customer_id(buyer.id, email),
        status=status_of(
            financial,
            record.fulfillment_status or record.display_fulfillment_status,
            cancelled=bool(record.cancelled_at),
            delivered=bool(sent) and all(fulfillment.delivered for fulfillment in sent),
        ),
        lines=(_line(item, currency) for item in record.line_items),
        currency=currency,
        placed_at=parse_time(record.processed_at or record.created_at),
        address=_address(record.shipping_address),
        shipping_minor=_minor(record.total_shipping_price_set, currency) or 0,
        payments=_payments(record, financial, currency),
    )
    parcels = [parcel for one in sent for parcel in _shipments(build, line, record.name, one)]
    yield order
    yield from build.buyer(
        order, name=buyer.full_name, email=email, phone=buyer.phone or record.phone
    )
    yield from parcels


def _line(item: _Line, currency: str) -> OrderLine:
    """The ids are null once the product has been deleted."""
    return OrderLine(
        title=item.title or item.name,
        quantity=item.quantity,
        price_minor=_minor(item.original_unit_price_set or item.price, currency),
        options=named_values({"option": item.variant_title.removeprefix("Default Title")}),
        sku=item.sku,
        product_source_id=item.product_id or item.product.id,
        variant_source_id=item.variant_id or item.variant.id,
    )


def _payments(record: _Order, financial: str, currency: str) -> Iterator[Payment]:
    method = " + ".join(record.payment_gateway_names)
    if financial not in UNPAID:
        paid = _minor(record.total_price or record.total_price_set, currency) or 0
        if financial == "partially_paid":
            paid -= _minor(record.total_outstanding or record.total_outstanding_set, currency) or 0
        yield Payment(kind="payment", amount_minor=paid, method_id=method)
    refunded = _minor(record.total_refunded_set, currency) or sum(
        _minor(transaction.amount, currency) or 0
        for refund in record.refunds
        for transaction in refund.transactions
        if (transaction.kind.lower(), transaction.status.lower()) == ("refund", "success")
    )
    yield Payment(kind="refund", amount_minor=refunded, method_id=method)


def _shipments(build: Assembler, line: int, number: str, sent: _Fulfillment) -> Iterator[Shipment]:
    numbers = sent.tracking_numbers or [sent.tracking_number]
    for parcel in sent.tracking_info or [_Tracking(sent.tracking_company, n) for n in numbers]:
        yield build.shipment(
            line,
            number,
            carrier=parcel.company,
            tracking=parcel.number,
            shipped_at=parse_time(sent.created_at),
            expected_at=parse_time(sent.estimated_delivery_at),
            delivered_at=parse_time(sent.delivered_at),
        )


def _address(to: _Person) -> Address:
    return Address(
        name=to.full_name,
        line1=to.address1,
        line2=to.address2,
        city=to.city,
        region=to.province_code or to.province,
        postal_code=to.zip,
        country=to.country_code or to.country_code_v2 or to.country,
        phone=to.phone,
    )


def _minor(amount: _Amount, currency: str) -> int | None:
    if isinstance(amount, _MoneySet):
        amount = amount.shop_money.amount if amount.shop_money else None
    return minor_units(amount, currency)


READER = Reader(name="shopify-api", detect=_detect, read=_read)
