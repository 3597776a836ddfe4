"""Looking at orders and their parcels."""

from datetime import datetime

from shopcorpus.schemas.orders import Order
from shopcorpus.shop.state import State
from shopcorpus.shop.toolbox import ToolError, tool


@tool("read")
def list_orders(state: State, customer_id: str) -> object:
    """List a customer's orders, newest first."""
    if customer_id not in state.customers:
        raise ToolError("No such customer. Get the customer_id from find_customer.")
    return [
        {
            "placed": _day(order.placed_at),
            "items": [line.title for line in order.lines],
            "order_id": order.source_id,
            "status": order.status,
        }
        for order in state.orders_of(customer_id)
    ]


@tool("read")
def track_parcel(state: State, order_id: str) -> object:
    """Get the carrier, tracking number and delivery date of an order that has shipped."""
    order = _order(state, order_id)
    if (parcel := state.shipments.get(order.source_id)) is None:
        raise ToolError(f"There is no parcel to track: the order is {order.status}.")
    when = "delivered" if parcel.delivered_at else "expected"
    day = _day(parcel.delivered_at or parcel.expected_at)
    return {"carrier": parcel.carrier, "tracking": parcel.tracking, when: day}


def _order(state: State, order_id: str) -> Order:
    if (order := state.orders.get(order_id) or state.orders.get(f"#{order_id}")) is None:
        raise ToolError("No such order. Get the order_id from list_orders.")
    return order


def _day(time: datetime | None) -> str | None:
    return time.date().isoformat() if time else None
