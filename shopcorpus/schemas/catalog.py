"""What a shop sells, and the policies that it sells by."""

from datetime import date, datetime
from typing import Self

from msgspec.structs import replace

from shopcorpus.schemas.row import Record, Row, ShopRow


class Sale(Record, frozen=True):
    price_minor: int
    regular_minor: int | None
    starts: datetime | None
    ends: datetime | None
    """The first moment at which it is over."""


class Variant(Record, kw_only=True, frozen=True):
    id: str
    source_id: str
    """The platform's own id for it, which is what tools show and orders refer to."""
    sku: str = ""
    options: dict[str, str] = {}
    """Lower-case names to values, such as `{"color": "Blue"}`; empty for a lone variant."""
    price_minor: int | None = None
    sale: Sale | None = None
    """One that will still change the price, by starting or by ending."""
    currency: str
    stock: int | None = None
    """Units on hand, or None where the platform does not count them."""
    available: bool
    """Whether it can be sold now. True at stock 0 means that it can be back-ordered."""

    def at(self, now: datetime) -> Self:
        """With the price that holds then."""
        if not (sale := self.sale):
            return self
        if sale.ends and sale.ends <= now:
            return replace(self, price_minor=sale.regular_minor, sale=None)
        if sale.starts and now < sale.starts:
            return replace(self, price_minor=sale.regular_minor)
        return replace(self, price_minor=sale.price_minor, sale=sale if sale.ends else None)


class Product(ShopRow, kw_only=True, frozen=True):
    source_id: str
    title: str
    variants: tuple[Variant, ...]
    description: str = ""
    brand: str = ""
    categories: tuple[str, ...] = ()
    """The main category first. A path is spelled `Men > Tops`."""
    tags: tuple[str, ...] = ()
    images: tuple[str, ...] = ()
    attributes: dict[str, str] = {}
    """Facts that hold for every variant, by lower-case name, such as `{"material": "Wool"}`."""
    published: bool = True


class Document(Row, kw_only=True, frozen=True):
    """A policy, as Markdown."""

    title: str
    text: str
    valid_from: date | None = None
    valid_to: date | None = None
    """The first day on which a newer text held instead; None while this one is current."""
