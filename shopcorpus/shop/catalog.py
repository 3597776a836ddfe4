"""The products on sale, by the ids that tools show."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property

from shopcorpus.schemas.catalog import Product, Variant


class Catalog:
    def __init__(self, products: Iterable[Product]) -> None:
        # Sorted, so that problems do not depend on the order in which files were ingested.
        on_sale = sorted((p for p in products if p.published), key=lambda p: p.id)
        self.products = {product.source_id: product for product in on_sale}
        self.variants: dict[str, tuple[Product, Variant]] = {
            variant.source_id: (product, variant)
            for product in self.products.values()
            for variant in product.variants
        }

    @cached_property
    def sellable(self) -> list[Product]:
        """Products with a variant that has a price and can be bought now."""
        return [p for p in self.products.values() if any(map(is_sellable, p.variants))]

    @cached_property
    def title_counts(self) -> Counter[str]:
        """How many products share each case-folded title."""
        return Counter(product.title.casefold() for product in self.products.values())

    def search(self, query: str, limit: int) -> list[Product]:
        scores: defaultdict[str, float] = defaultdict(float)
        for word in dict.fromkeys(_words(query)):
            postings = self._index.get(word, {})
            for product_id, weight in postings.items():
                scores[product_id] += weight / len(postings) ** 0.5
        best = sorted(scores, key=scores.__getitem__, reverse=True)[:limit]
        return [self.products[product_id] for product_id in best]

    @cached_property
    def _index(self) -> dict[str, dict[str, float]]:
        index: defaultdict[str, dict[str, float]] = defaultdict(dict)
        for product_id, product in self.products.items():
            for word in _words(" ".join([*product.categories, *product.tags, product.brand])):
                index[word][product_id] = 0.3
            for word in (title := _words(product.title)):
                index[word][product_id] = 1 + 1 / len(title)
        return index


def is_sellable(variant: Variant) -> bool:
    return variant.available and variant.price_minor is not None


def _words(text: str) -> list[str]:
    return re.findall(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+", text.casefold())
