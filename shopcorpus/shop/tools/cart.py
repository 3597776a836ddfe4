"""The cart of the customer in this chat."""

from typing import Annotated

from msgspec import Meta

from shopcorpus.shop.catalog import is_sellable
from shopcorpus.shop.state import State
from shopcorpus.shop.toolbox import ToolError, tool


@tool("read")
def view_cart(state: State) -> object:
    """Show what is in the cart."""
    return _contents(state)


@tool("write")
def add_to_cart(state: State, variant_id: str, quantity: Annotated[int, Meta(ge=1)] = 1) -> object:
    """Add units of one variant to the cart."""
    if variant_id not in state.catalog.variants:
        raise ToolError("No such variant. Get the variant_id from get_product.")
    _, variant = state.catalog.variants[variant_id]
    total = state.cart.get(variant_id, 0) + quantity
    if not is_sellable(variant):
        raise ToolError("This variant cannot be bought now. Offer the customer another.")
    if variant.stock and 0 < variant.stock < total:
        raise ToolError(f"Only {variant.stock} in stock.")
    state.cart[variant_id] = total
    return _contents(state)


@tool("write")
def remove_from_cart(state: State, variant_id: str) -> object:
    """Take every unit of one variant out of the cart."""
    if state.cart.pop(variant_id, None) is None:
        raise ToolError("This variant is not in the cart. See view_cart.")
    return _contents(state)


def _contents(state: State) -> object:
    lines = ((*state.catalog.variants[id_], quantity) for id_, quantity in state.cart.items())
    return [
        {"title": p.title, "options": v.options, "quantity": quantity, "variant_id": v.source_id}
        for p, v, quantity in lines
    ]
