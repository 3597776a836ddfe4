"""An environment of one's own: tell the customer what a product costs."""

from dataclasses import dataclass

from shopcorpus.api import Environment, Goal, Line, UnsupportedError


@dataclass(frozen=True)
class PriceCheck(Goal):
    title: str
    price: str

    def opening(self):
        wordings = ("How much is the {item}?", "What does the {item} cost?")
        return [Line("price_check.ask", {"item": self.title}, wordings)]

    def answer(self, outcome):
        # One price only, or listing several would pay.
        return float(self.price in outcome.said and outcome.said.count("$") == 1)

    def every_answer(self, language):
        return f"It is $5.00, {self.price} or $500.00."

    @staticmethod
    def solve(seat):
        title = seat.told("price_check.ask")[0]["item"]
        found = yield from seat.call("search_products", f"Find {title}.", query=title)
        product = yield from seat.call("get_product", "", product_id=found[0]["product_id"])
        yield from seat.answer(f"The {title} costs {product['variants'][0]['price']}.")


def make(scene):
    for _ in range(50):
        product = scene.rng.choice(scene.state.catalog.sellable)
        if len(prices := {variant.price_minor for variant in product.variants}) == 1:
            return [PriceCheck(product.title, f"${prices.pop() / 100:.2f}")]
    raise UnsupportedError("too few products have a single price")


ENVIRONMENT = Environment("price_check", "Tell the customer what a product costs.", make)
