"""One status from the several that Shopify and Squarespace keep for an order."""

from shopcorpus.schemas.orders import OrderStatus

UNPAID = {"pending", "voided", "expired", "unpaid"}
_STOPPED = {"restocked", "cancelled", "canceled"}
_SENT = {"fulfilled", "partial", "partially_fulfilled"}


def status_of(
    financial: str, fulfillment: str, *, cancelled: bool, delivered: bool = False
) -> OrderStatus:
    """An order that is partly sent can no longer be changed, so it counts as shipped."""
    financial, fulfillment = (s.strip().lower().replace(" ", "_") for s in (financial, fulfillment))
    if cancelled or financial in ("voided", "expired") or fulfillment in _STOPPED:
        return "cancelled"
    if financial == "refunded":
        return "returned" if fulfillment in _SENT else "cancelled"
    if fulfillment not in _SENT:
        return "pending"
    return "delivered" if delivered and fulfillment == "fulfilled" else "shipped"
