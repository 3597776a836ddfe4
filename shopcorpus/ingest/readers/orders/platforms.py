"""A reader for each entry of layouts.toml, with the rules that a layout cannot state."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from shopcorpus.ingest.readers.layouts import layouts
from shopcorpus.ingest.readers.orders.assembly import Entry, OrderFile
from shopcorpus.ingest.readers.orders.sheet import Sheet
from shopcorpus.ingest.readers.shopify_api import ShopifyFile, cut_short
from shopcorpus.schemas.money import format_money
from shopcorpus.schemas.orders import PaymentMethod
from shopcorpus.schemas.row import Row


class _Shopify(ShopifyFile, OrderFile):
    def record(self, head: Entry) -> Iterator[Row]:
        if fault := cut_short(head, "order", "line_items"):
            raise ValueError(f"{fault}, so its totals would be false")
        head.payment_method, currency = " + ".join(map(str, head.gateways)), self.currency(head)
        if not self.amount(head.refunded, currency):
            made = (row for row in head.inner(head.refunds) if row.kind.lower() == "refund")
            amounts = (self.amount(row.total, currency) or 0 for row in made if not row.failed)
            head.refunded = format_money(sum(amounts), currency)
        return super().record(head)


class _Tau2(OrderFile):
    def record(self, head: Entry) -> Iterator[Row]:
        """It is an order, or else a user."""
        methods = (
            PaymentMethod(id=m.method, kind=m.kind, balance_minor=self.amount(m.total, m.currency))
            for m in head.inner(head.methods)
        )
        return super().record(head) if head.order or head.lines else self.customer(head, methods)


class _EcomBench(OrderFile):
    """Only the parcels in `logistics.json` date an order."""

    def record(self, head: Any) -> Iterator[Row]:
        if "物流单号" in head:
            head.shipped_at = self._first(head, "已揽收", "已发货", "运输中", "派送中")
            yield self.shipment(head, head)
            return
        parcel = self._parcels.get(head.order)
        head.time = self._first(parcel, "已创建") if parcel else ""
        head.address = head.district + head.address
        yield from super().record(head)

    def _first(self, parcel: Entry, *statuses: str) -> str:
        times = (event.time for event in parcel.inner(parcel.events) if event.status in statuses)
        return min(filter(None, times), key=lambda time: str(self.time(time)), default="")

    @cached_property
    def _parcels(self) -> dict[str, Entry]:
        return {row["key"]: row for file in self.files for row in file.rows() if "物流单号" in row}


_OWN_RULES = {"shopify-api": _Shopify, "tau2": _Tau2, "ecom-bench": _EcomBench}
READERS = [_OWN_RULES.get(name, Sheet).reader(layout) for name, layout in layouts("orders").items()]
