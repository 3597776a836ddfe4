"""Searching the catalog."""

import math
from typing import Annotated, Literal

from msgspec import Meta

from shopcorpus.errors import nearest
from shopcorpus.schemas.catalog import Product, Variant
from shopcorpus.shop.catalog import Filters
from shopcorpus.shop.search import fold
from shopcorpus.shop.state import State
from shopcorpus.shop.toolbox import ToolError, tool
from shopcorpus.shop.tools import arguments as a
from shopcorpus.shop.tools import results

_MAX_RESULTS = 200
_SHOWN_CATEGORIES = 50
_DESCRIPTION_CHARACTERS = 600
_CANDIDATES_FOR_ADVICE = 500

Options = Annotated[dict[str, str], Meta(description='Such as {"color": "blue", "size": "M"}.')]


@tool("read")
def search_products(
    state: State,
    query: a.Query = "",
    category: a.Query = "",
    brand: a.Query = "",
    options: Options | None = None,
    min_price: a.Amount | None = None,
    max_price: a.Amount | None = None,
    in_stock: bool = False,
    limit: Annotated[int, Meta(ge=1, le=_MAX_RESULTS)] = 3,
) -> object:
    """Find products by name, category or brand, best match first.

    Options, price and stock must all hold for one variant. An empty query lists what fits.
    """
    currency = state.merchant.currency
    filters = Filters(
        category=category,
        brand=brand,
        options=options or {},
        min_minor=None if min_price is None else a.minor(min_price, currency),
        max_minor=None if max_price is None else a.minor(max_price, currency),
    )
    found = state.catalog.search(query, limit, filters, state.available if in_stock else None)
    if not found:
        _refuse_unknown(state, filters)
    return [{"title": product.title, "product_id": product.source_id} for product in found]


@tool("read")
def rerank_products(
    state: State,
    product_ids: Annotated[list[str], Meta(min_length=1, max_length=_MAX_RESULTS)],
    by: Literal["relevance", "cheapest", "dearest"] = "relevance",
    query: Annotated[a.Query, Meta(description="What the customer prefers.")] = "",
) -> object:
    """Put products in order, by how well they fit a query or by their lowest price in stock."""
    products = {id_: a.product_by(state, id_) for id_ in product_ids}
    offers = {id_: _cheapest(state, product) for id_, product in products.items()}
    if by == "relevance":
        if not query.strip():
            raise ToolError("Give a query to rank by, or set `by` to cheapest or dearest.")
        ranks = [-score for score in state.catalog.relevance(query, products)]
    else:
        sign = 1 if by == "cheapest" else -1
        ranks = [sign * (v.price_minor or 0) if v else math.inf for v in offers.values()]
    rank_of = dict(zip(products, ranks, strict=True))
    return [
        {
            "title": products[id_].title,
            "price": results.money(v.price_minor, v.currency) if (v := offers[id_]) else "sold out",
            "product_id": id_,
        }
        for id_ in sorted(products, key=rank_of.__getitem__)
    ]


@tool("read")
def get_product(
    state: State,
    product_id: a.ProductId,
    details: Annotated[bool, Meta(description="Add brand, categories and description.")] = False,
) -> object:
    """Get a product's variants, with their options, prices and availability."""
    product = a.product_by(state, product_id)
    about = results.brief(
        brand=product.brand,
        categories=product.categories,
        tags=product.tags,
        attributes=product.attributes,
        description=product.description[:_DESCRIPTION_CHARACTERS],
    )
    variants = [_variant(state, variant) for variant in product.variants]
    return {"title": product.title, **(about if details else {}), "variants": variants}


@tool("read")
def get_variant(state: State, variant_id: a.VariantId) -> object:
    """Get one variant's product, categories, options, price and units in stock."""
    product, variant = a.variant_by(state, variant_id)
    return results.brief(
        title=product.title,
        categories=product.categories,
        tags=product.tags,
        stock=state.on_hand(variant),
        **_variant(state, variant),
        product_id=product.source_id,
    )


@tool("read")
def list_categories(state: State) -> object:
    """List the largest categories, with the number of products in each."""
    return dict(state.catalog.categories.most_common(_SHOWN_CATEGORIES))


def _variant(state: State, variant: Variant) -> dict[str, object]:
    return {
        "options": variant.options,
        "price": results.money(variant.price_minor, variant.currency),
        "available": state.available(variant),
        "variant_id": variant.source_id,
    }


def _cheapest(state: State, product: Product) -> Variant | None:
    on_sale = filter(state.available, product.variants)
    return min(on_sale, key=lambda variant: variant.price_minor or 0, default=None)


def _refuse_unknown(state: State, filters: Filters) -> None:
    """Tell a misspelt filter from one that nothing happens to fit."""
    for kind, value in filters.named():
        if not state.catalog.has(kind, value):
            known = state.catalog.known(kind, _CANDIDATES_FOR_ADVICE)
            advice = f"The nearest is {nearest(fold(value), known)!r}" if known else "Leave it out"
            raise ToolError(f"No product has the {kind} {value!r}. {advice}.")
