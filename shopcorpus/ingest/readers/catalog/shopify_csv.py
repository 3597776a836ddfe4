"""Shopify's product CSV: a row per variant or extra image, grouped by handle."""

import html
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from shopcorpus.ingest.reader import Reader, ReadOptions, reject
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.catalog import Product, Variant
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.money import to_minor
from shopcorpus.schemas.row import Row


def _detect(source: Source) -> bool:
    first: dict[str, str] = next((item.value for item in source.rows() if not item.error), {})
    return {"handle", "title", "option1 value"} <= first.keys()


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    for source in sources:
        groups: dict[str, list[Item]] = {}
        for item in source.rows():
            if item.error or not item.value["handle"]:
                yield reject(source, item.line, item.error or "the handle is empty", item.value)
            else:
                groups.setdefault(item.value["handle"], []).append(item)
        for items in groups.values():
            try:
                yield _product(source, items, options.currency)
            except (ArithmeticError, ValueError):
                yield reject(source, items[0].line, "a price or quantity is not a number")


def _product(source: Source, items: list[Item], currency: str) -> Product:
    rows = [item.value for item in items]
    first = rows[0]
    return Product(
        id=stable_id("shopify", first["handle"]),
        source=source.name,
        line=items[0].line,
        source_id=first["handle"],
        title=first["title"],
        description=" ".join(
            html.unescape(re.sub("<[^>]*>", " ", first.get("body (html)", ""))).split()
        ),
        brand=first.get("vendor", ""),
        categories=(first["type"],) if first.get("type") else (),
        tags=tuple(filter(None, map(str.strip, first.get("tags", "").split(",")))),
        images=tuple(row["image src"] for row in rows if row.get("image src")),
        published=first.get("published", "").lower() != "false",
        variants=tuple(_variant(first, row, currency) for row in rows if row["option1 value"]),
    )


def _variant(first: dict[str, str], row: dict[str, str], currency: str) -> Variant:
    options = {
        name.lower(): row[f"option{n} value"]
        for n in "123"
        if (name := first.get(f"option{n} name")) and row[f"option{n} value"] != "Default Title"
    }
    source_id = "/".join([first["handle"], *options.values()]).lower().replace(" ", "-")
    stock = int(row["variant inventory qty"]) if row.get("variant inventory tracker") else None
    price = row.get("variant price")
    return Variant(
        id=stable_id("shopify", "variant", source_id),
        source_id=source_id,
        sku=row.get("variant sku", ""),
        options=options,
        price_minor=to_minor(Decimal(price), currency) if price else None,
        currency=currency,
        stock=stock,
        available=stock is None or stock > 0 or row.get("variant inventory policy") == "continue",
    )


READER = Reader(name="shopify-csv", detect=_detect, read=_read)
