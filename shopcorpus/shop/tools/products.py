"""Searching the catalog."""

from shopcorpus.schemas.catalog import Variant
from shopcorpus.schemas.money import format_money
from shopcorpus.shop.state import State
from shopcorpus.shop.toolbox import ToolError, tool


@tool("read")
def search_products(state: State, query: str) -> object:
    """Find products by name, category or brand, best match first."""
    found = state.catalog.search(query, 3)
    return [{"title": product.title, "product_id": product.source_id} for product in found]


@tool("read")
def get_product(state: State, product_id: str) -> object:
    """Get a product's variants, with their options, prices and availability."""
    if (product := state.catalog.products.get(product_id)) is None:
        raise ToolError("No such product. Get the product_id from search_products.")
    return {"title": product.title, "variants": list(map(_variant, product.variants))}


def _variant(variant: Variant) -> object:
    price = variant.price_minor
    return {
        "options": variant.options,
        "price": None if price is None else format_money(price, variant.currency),
        "available": variant.available,
        "variant_id": variant.source_id,
    }
