"""Policies and products, cut into passages that stand alone."""

from collections.abc import Iterator
from typing import Literal

from shopcorpus.schemas.catalog import Document, Product
from shopcorpus.schemas.corpus import Passage
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.money import format_money
from shopcorpus.schemas.sections import pieces, sections

MAX_CHARACTERS = 2000
_DESCRIPTION_CHARACTERS = 600


def policy_passages(document: Document) -> Iterator[Passage]:
    for title, text in sections(document, MAX_CHARACTERS):
        yield _passage("policy", document.source, title, text)


def product_passage(product: Product) -> Passage:
    """What stays true for a while. Stock does not, so it is left to the tools."""
    values: dict[str, dict[str, None]] = {}
    for variant in product.variants:
        for name, value in variant.options.items():
            values.setdefault(name, {})[value] = None
    prices = sorted((v.price_minor, v.currency) for v in product.variants if v.price_minor)
    facts = {
        "category": product.categories[0] if product.categories else "",
        "brand": product.brand,
        **{name: ", ".join(options) for name, options in values.items()},
        "price": " to ".join(dict.fromkeys(format_money(*p) for p in prices[:1] + prices[-1:])),
    }
    description = next(pieces(product.description, _DESCRIPTION_CHARACTERS), "")
    listed = "; ".join(f"{name}: {value}" for name, value in facts.items() if value)
    return _passage("product", product.source, product.title, f"{description}\n{listed}".strip())


def _passage(kind: Literal["policy", "product"], source: str, title: str, text: str) -> Passage:
    return Passage(stable_id(kind, title, text), kind, source, title, text)
