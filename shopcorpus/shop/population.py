"""Who comes to the shop: a seeded customer with a history of orders, marked as generated."""

from datetime import UTC, datetime, timedelta
from random import Random

from shopcorpus.schemas.ids import Split, split_of, stable_id
from shopcorpus.schemas.orders import Customer, Order, OrderLine, OrderStatus, Shipment
from shopcorpus.shop.catalog import is_sellable
from shopcorpus.shop.state import Shop, State

_FIRST = ["Ada", "Ben", "Carla", "Dev", "Elena", "Femi", "Grace", "Hugo", "Ines", "Jon", "Kira", "Leo", "Maya", "Noah", "Olga", "Pablo", "Quinn", "Rosa", "Sam", "Tara", "Umar", "Vera", "Will", "Yuki", "Zoe", "Amir", "Bea", "Chen", "Dana", "Eli", "Fiona", "Gus", "Hana", "Ivan", "Jade", "Kofi"]
_LAST = ["Adams", "Baker", "Costa", "Diaz", "Evans", "Fischer", "Gray", "Hall", "Ito", "Jones", "Khan", "Lopez", "Moore", "Novak", "Okafor", "Park", "Reed", "Silva", "Tran", "Vega", "Walsh", "Young", "Berg", "Clark", "Dunn", "Ford", "Grant", "Hayes", "Kim", "Lund", "Meyer", "Nair"]
_CARRIERS = ("UPS", "FedEx", "DHL", "USPS")
_STATUSES: tuple[OrderStatus, ...] = ("pending", "shipped", "delivered", "cancelled")


def visit(shop: Shop, rng: Random, split: Split, orders: int) -> tuple[State, Customer]:
    """A fresh state in which a customer of this split has about this many orders."""
    now = datetime(2026, 1, 1, 12, tzinfo=UTC) + timedelta(days=rng.randrange(365))
    state = State(shop, now)
    customer = _customer(rng, split)
    state.customers[customer.source_id] = customer
    state.emails[customer.email] = customer.source_id
    for _ in range(orders):
        _add_order(state, rng, customer, rng.choice(_STATUSES))
    return state, customer


def _customer(rng: Random, split: Split) -> Customer:
    while split_of(customer_id := f"C{rng.randrange(10_000, 100_000)}") != split:
        pass
    first, last = rng.choice(_FIRST), rng.choice(_LAST)
    mailbox = rng.choice([f"{first}.{last}", f"{first[0]}{last}", f"{first}{rng.randrange(99)}"])
    return Customer(
        id=stable_id("generated", customer_id),
        source_id=customer_id,
        name=f"{first} {last}",
        email=f"{mailbox}@example.{rng.choice(['com', 'org', 'net'])}".lower(),
        generated=True,
    )


def _add_order(state: State, rng: Random, customer: Customer, status: OrderStatus) -> None:
    while (order_id := f"#{rng.randrange(10_000, 100_000)}") in state.orders:
        pass
    on_sale = state.catalog.sellable
    products = rng.sample(on_sale, min(len(on_sale), rng.choice([1, 1, 2])))
    variants = [rng.choice(list(filter(is_sellable, p.variants))) for p in products]
    age = {"pending": rng.randint(0, 2), "shipped": rng.randint(3, 5)}.get(status)
    placed = state.now - timedelta(
        days=rng.randint(8, 60) if age is None else age, minutes=rng.randrange(600)
    )
    state.orders[order_id] = Order(
        id=stable_id("generated", order_id),
        source_id=order_id,
        customer_id=customer.source_id,
        status=status,
        placed_at=placed,
        currency=variants[0].currency,
        lines=tuple(
            OrderLine(
                title=product.title,
                quantity=1,
                price_minor=variant.price_minor,
                options=variant.options,
                product_source_id=product.source_id,
                variant_source_id=variant.source_id,
            )
            for product, variant in zip(products, variants, strict=True)
        ),
        generated=True,
    )
    state.order_ids[customer.source_id] = (*state.order_ids.get(customer.source_id, ()), order_id)
    if status in ("shipped", "delivered"):
        arrival = placed + timedelta(days=rng.randint(6, 7))
        state.shipments[order_id] = Shipment(
            id=stable_id("generated", order_id),
            order_source_id=order_id,
            carrier=rng.choice(_CARRIERS),
            tracking=f"T{rng.randrange(10**6, 10**7)}",
            shipped_at=placed + timedelta(days=2),
            expected_at=arrival,
            delivered_at=arrival if status == "delivered" else None,
            generated=True,
        )
