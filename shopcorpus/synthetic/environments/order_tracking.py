"""Name the order that the customer means, often indirectly, and give its status."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from shopcorpus.schemas.conversation import Message
from shopcorpus.schemas.orders import OrderStatus
from shopcorpus.shop.state import State
from shopcorpus.synthetic.environment import Detail, Environment, Request, Scene
from shopcorpus.synthetic.reading import mentions, states_only
from shopcorpus.synthetic.seat import Seat, Steps
from shopcorpus.synthetic.voice import Line


@dataclass(frozen=True)
class Tracking(Request):
    order_id: str
    status: OrderStatus
    other_order_ids: list[str]
    description: Line
    email: Detail

    def opening(self) -> list[Line]:
        return [self.description]

    def details(self) -> list[Detail]:
        return [self.email]

    def score(self, state: State, messages: Sequence[Message]) -> float:
        said = " ".join(m.content for m in messages if m.role == "assistant")
        looked_up = any(mentions(m.content, self.order_id) for m in messages if m.role == "tool")
        named = [id_ for id_ in (self.order_id, *self.other_order_ids) if mentions(said, id_)]
        if not looked_up or named != [self.order_id]:
            return 0
        return 1 if states_only(said, self.status) else 0.5


def make(scene: Scene) -> Tracking:
    orders = scene.state.orders_of(scene.customer.source_id)
    order = scene.rng.choice(orders)
    titles = Counter(title for other in orders for title in {line.title for line in other.lines})
    ways = [Line("order_tracking.by_number", {"order_id": order.source_id})]
    ways += [
        Line("order_tracking.by_item", {"item": line.title})
        for line in order.lines
        if titles[line.title] == 1
    ]
    if order is orders[0]:
        ways.append(Line("order_tracking.latest"))
    email = Line("common.email", {"email": scene.customer.email})
    return Tracking(
        order_id=order.source_id,
        status=order.status,
        other_order_ids=[other.source_id for other in orders if other is not order],
        description=scene.rng.choice(ways),
        email=Detail(email, r"e-?mail", scene.withholds()),
    )


def solve(seat: Seat) -> Steps[None]:
    customer = yield from seat.identify()
    thought = seat.word("order_tracking.list")
    orders = yield from seat.call("list_orders", thought, customer_id=customer["customer_id"])
    order, thought = _pick(seat, orders)
    facts = {"order_id": order["order_id"], "name": customer["name"].split()[0]}
    if order["status"] == "shipped":
        facts |= yield from seat.call("track_parcel", thought, order_id=order["order_id"])
        thought = ""
    yield from seat.say(seat.word(f"order_tracking.{order['status']}", **facts), thought)


def _pick(seat: Seat, orders: list[Any]) -> tuple[Any, str]:
    if told := seat.told("order_tracking.by_number"):
        order = next(order for order in orders if order["order_id"] == told[0]["order_id"])
        return order, seat.word("order_tracking.found_number", **order)
    if told := seat.told("order_tracking.by_item"):
        order = next(order for order in orders if told[0]["item"] in order["items"])
        return order, seat.word("order_tracking.found_item", **told[0], **order)
    return orders[0], seat.word("order_tracking.found_latest", **orders[0])


ENVIRONMENT = Environment("order_tracking", make, solve)
