"""Ties rows to what is stored: lines to the catalog, parcels to orders, and parts to wholes."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from msgspec.structs import replace

from shopcorpus.schemas.catalog import Product, Variant
from shopcorpus.schemas.orders import Order, OrderLine, Shipment
from shopcorpus.schemas.row import Reject, Row
from shopcorpus.warehouse.snapshot import Snapshot


class _Match(NamedTuple):
    product_id: str
    title: str
    variant: Variant | None


def link(rows: Iterable[Row], stored: Snapshot) -> Iterator[Row]:
    """The same rows. A line that matches no product, or several, stays as it was sold."""
    catalog = _Catalog(stored)
    numbers: set[str] = set()
    early: list[Shipment] = []
    products = cache(lambda: {product.id: product for product in stored.rows(Product)})
    sold = cache(lambda: {order.id: order.lines for order in stored.rows(Order)})
    cut_short = None
    for row in rows:
        if isinstance(row, Reject):
            cut_short = row.row_id or cut_short
            yield row
        elif isinstance(row, Product) and row.id == cut_short and row.id in products():
            yield _completed(row, products()[row.id])
        elif isinstance(row, Order):
            numbers.add(row.source_id)
            # A list of orders that does not say what was in them takes nothing away.
            lines = tuple(map(catalog.linked, row.lines)) or sold().get(row.id, ())
            yield replace(row, lines=lines)
        elif isinstance(row, Shipment) and row.order_source_id not in numbers:
            early.append(row)
        else:
            yield row
    if early:
        numbers.update(stored.columns(Order, ["source_id"])["source_id"].to_pylist())
    for parcel in early:
        # Carriers drop the `#` of a storefront's order numbers.
        own = parcel.order_source_id
        spellings = (own, f"#{own}", own.removeprefix("#"))
        yield replace(parcel, order_source_id=next((n for n in spellings if n in numbers), own))


def _completed(part: Product, stored: Product) -> Product:
    """With what a page that is missing may hold."""
    given = {variant.id for variant in part.variants}
    return replace(
        part,
        variants=(*part.variants, *(v for v in stored.variants if v.id not in given)),
        images=tuple(dict.fromkeys(part.images + stored.images)),
        categories=tuple(dict.fromkeys(part.categories + stored.categories)),
    )


class _Catalog:
    def __init__(self, stored: Snapshot) -> None:
        self._stored = stored

    def linked(self, line: OrderLine) -> OrderLine:
        keys = [
            ("variant", line.variant_source_id),
            ("name", _words(line.title, *line.options.values())),
            ("sku", line.sku),
            ("product", line.product_source_id),
            ("title", _words(line.title)),
        ]
        match = next(filter(None, (self._index.get(key) for key in keys if key[1])), None)
        if match is None:
            return line
        if (variant := match.variant) is None:
            return replace(line, product_source_id=line.product_source_id or match.product_id)
        # What was sold under a full description keeps it, whatever the catalog now says.
        if line.variant_source_id == variant.source_id and line.options.keys() - {"option"}:
            return replace(line, product_source_id=match.product_id)
        return replace(
            line,
            title=match.title,
            options=variant.options or line.options,
            product_source_id=match.product_id,
            variant_source_id=variant.source_id,
        )

    @cached_property
    def _index(self) -> dict[tuple[str, str], _Match | None]:
        """None marks a key that several variants share."""
        index: dict[tuple[str, str], _Match | None] = {}
        for product in self._stored.rows(Product):
            for key, variant in _keys(product):
                match = _Match(product.source_id, product.title, variant)
                index[key] = None if key in index else match
        return index


def _keys(product: Product) -> Iterator[tuple[tuple[str, str], Variant | None]]:
    lone = product.variants[0] if len(product.variants) == 1 else None
    yield ("product", product.source_id), lone
    # A title alone does not say that the variant sold is the one that is left.
    yield ("title", _words(product.title)), None if lone and lone.options else lone
    for variant in product.variants:
        yield ("variant", variant.source_id), variant
        yield ("name", _words(product.title, *variant.options.values())), variant
        if variant.sku:
            yield ("sku", variant.sku), variant


def _words(*texts: str) -> str:
    """Equal for `Tee - Red / M` and for the title `Tee` with the options `red` and `M`."""
    return " ".join(re.findall(r"[\w+]+", " ".join(texts).casefold()))
