"""Policies and products, cut into passages that stand alone."""

import re
from collections.abc import Iterator
from typing import Literal

from shopcorpus.schemas.catalog import Document, Product
from shopcorpus.schemas.corpus import Passage
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.money import format_money

MAX_CHARACTERS = 2000
_DESCRIPTION_CHARACTERS = 600

_HEADING = re.compile(r"^(#{1,6}) +(.+?)[ #]*$", re.MULTILINE)


def policy_passages(document: Document) -> Iterator[Passage]:
    """One per section, titled with the headings above it."""
    preamble, *parts = _HEADING.split(document.text)
    sections = [(document.title, preamble)]
    path = {0: document.title}
    for marks, heading, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        path = {depth: name for depth, name in path.items() if depth < len(marks)}
        path[len(marks)] = heading
        sections.append((" > ".join(dict.fromkeys(path.values())), body))
    for title, body in sections:
        for text in _pieces(body.strip(), MAX_CHARACTERS):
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
    description = next(_pieces(product.description, _DESCRIPTION_CHARACTERS), "")
    listed = "; ".join(f"{name}: {value}" for name, value in facts.items() if value)
    return _passage("product", product.source, product.title, f"{description}\n{listed}".strip())


def _pieces(text: str, limit: int) -> Iterator[str]:
    """Cut at the last paragraph, line or sentence end that fills half the limit or more."""
    while len(text) > limit:
        ends = (text.rfind(mark, limit // 2, limit) for mark in ("\n\n", "\n", ". ", "。", " "))
        cut = next((end + 1 for end in ends if end > 0), limit)
        yield text[:cut].rstrip()
        text = text[cut:].lstrip("\n")
    if text.strip():
        yield text


def _passage(kind: Literal["policy", "product"], source: str, title: str, text: str) -> Passage:
    return Passage(stable_id(kind, title, text), kind, source, title, text)
