"""The shop, which never changes, and the state of one episode in it."""

from collections import ChainMap, defaultdict
from collections.abc import Iterable
from datetime import datetime

from shopcorpus.schemas.catalog import Product
from shopcorpus.schemas.orders import Customer, Order, Shipment
from shopcorpus.shop.catalog import Catalog


class Shop:
    """What was ingested, indexed once and shared by every episode."""

    def __init__(
        self,
        products: Iterable[Product],
        customers: Iterable[Customer] = (),
        orders: Iterable[Order] = (),
        shipments: Iterable[Shipment] = (),
    ) -> None:
        self.catalog = Catalog(products)
        self.customers = {c.source_id: c for c in sorted(customers, key=lambda c: c.id)}
        self.orders = {order.source_id: order for order in sorted(orders, key=lambda o: o.id)}
        self.shipments = {shipment.order_source_id: shipment for shipment in shipments}
        self.emails = {c.email.lower(): c.source_id for c in self.customers.values() if c.email}
        self.order_ids: defaultdict[str, tuple[str, ...]] = defaultdict(tuple)
        for order in self.orders.values():
            if order.customer_id:
                self.order_ids[order.customer_id] += (order.source_id,)


class State:
    """An overlay: reads fall through to the shop, and writes stay here."""

    def __init__(self, shop: Shop, now: datetime) -> None:
        self.catalog = shop.catalog
        self.now = now
        self.customers = ChainMap({}, shop.customers)
        self.orders = ChainMap({}, shop.orders)
        self.shipments = ChainMap({}, shop.shipments)
        self.emails = ChainMap({}, shop.emails)
        self.order_ids = ChainMap({}, dict(shop.order_ids))
        self.cart: dict[str, int] = {}
        """Variant id to quantity."""

    def orders_of(self, customer_id: str) -> list[Order]:
        """Newest first."""
        orders = (self.orders[order_id] for order_id in self.order_ids.get(customer_id, ()))
        return sorted(orders, key=lambda order: order.placed_at or self.now, reverse=True)
