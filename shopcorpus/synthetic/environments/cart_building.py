"""Put exactly the wanted variants in the cart, in the wanted quantities."""

from collections.abc import Sequence
from dataclasses import dataclass

from shopcorpus.schemas.catalog import Product
from shopcorpus.schemas.conversation import Message
from shopcorpus.shop.catalog import is_sellable
from shopcorpus.shop.state import State
from shopcorpus.synthetic.environment import Detail, Environment, Request, Scene, UnsupportedError
from shopcorpus.synthetic.seat import Seat, Steps
from shopcorpus.synthetic.voice import Line


@dataclass(frozen=True)
class Item:
    title: str
    options: str
    quantity: int
    variant_id: str
    options_withheld: bool

    def line(self, key: str, *, with_options: bool) -> Line:
        facts = {"item": self.title, "quantity": str(self.quantity)}
        if self.options and with_options:
            return Line(f"cart_building.{key}_variant", facts | {"options": self.options})
        return Line(f"cart_building.{key}", facts)


@dataclass(frozen=True)
class Cart(Request):
    items: list[Item]

    def opening(self) -> list[Line]:
        return [
            item.line("also" if position else "want", with_options=not item.options_withheld)
            for position, item in enumerate(self.items)
        ]

    def details(self) -> list[Detail]:
        return [
            Detail(
                Line("cart_building.options", {"item": i.title, "options": i.options}), "$^", True
            )
            for i in self.items
            if i.options_withheld
        ]

    def score(self, state: State, messages: Sequence[Message]) -> float:
        wanted = {(item.variant_id, item.quantity) for item in self.items}
        return 2 * len(wanted & state.cart.items()) / (len(wanted) + len(state.cart))

    def objection(self, state: State) -> Line | None:
        wrong = (item for item in self.items if state.cart.get(item.variant_id) != item.quantity)
        return next((item.line("correct", with_options=True) for item in wrong), None)


def make(scene: Scene) -> Cart:
    catalog = scene.state.catalog
    wanted = scene.difficulty.constraints // 2
    drawn = scene.rng.sample(catalog.sellable, min(len(catalog.sellable), wanted + 20))
    # A customer can only ask for what has a name of its own.
    products = [p for p in drawn if catalog.title_counts[p.title.casefold()] == 1][:wanted]
    if not products:
        raise UnsupportedError("too few products have a title of their own")
    return Cart([_item(scene, product) for product in products])


def _item(scene: Scene, product: Product) -> Item:
    variant = scene.rng.choice(list(filter(is_sellable, product.variants)))
    options = _spell(variant.options) if len(product.variants) > 1 else ""
    quantity = min(scene.rng.choice([1, 1, 2, 3]), max(variant.stock or 3, 1))
    withheld = bool(options) and scene.withholds()
    return Item(product.title, options, quantity, variant.source_id, withheld)


def _spell(options: dict[str, str]) -> str:
    return ", ".join(options.values())


def solve(seat: Seat) -> Steps[None]:
    added = []
    for wish in [line.facts for line in seat.heard if "quantity" in line.facts]:
        added.append((yield from _add(seat, wish["item"], int(wish["quantity"]))))
    yield from seat.say(seat.word("cart_building.done", items="; ".join(added)))


def _add(seat: Seat, title: str, quantity: int) -> Steps[str]:
    thought = seat.word("cart_building.search", item=title)
    found = yield from seat.call("search_products", thought, query=title)
    product_id = next(hit["product_id"] for hit in found if hit["title"] == title)
    thought = seat.word("cart_building.inspect", item=title)
    variants = (yield from seat.call("get_product", thought, product_id=product_id))["variants"]
    variant, label = variants[0], title
    thought = seat.word("cart_building.only_variant", **variant)
    if len(variants) > 1:
        if not _options(seat, title):
            names = " and ".join(variant["options"])
            question = seat.word("cart_building.ask_options", item=title, names=names)
            yield from seat.say(question, seat.word("cart_building.no_options", names=names))
        wanted = _options(seat, title)
        variant = next(v for v in variants if _spell(v["options"]) == wanted)
        label = f"{title} ({wanted})"
        thought = seat.word("cart_building.match", wanted=wanted, **variant)
    yield from seat.call(
        "add_to_cart", thought, variant_id=variant["variant_id"], quantity=quantity
    )
    return f"{quantity} x {label}"


def _options(seat: Seat, title: str) -> str:
    said = (line.facts.get("options") for line in seat.heard if line.facts.get("item") == title)
    return next(filter(None, said), "")


ENVIRONMENT = Environment("cart_building", make, solve)
