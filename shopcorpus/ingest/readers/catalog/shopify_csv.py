"""Shopify's product CSV, by its old or current column names: a row per variant or extra image."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from shopcorpus.ingest.prices import PriceColumn
from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers.catalog.assembly import (
    Assembler,
    convert_variants,
    slug,
    variant_ids,
)
from shopcorpus.ingest.readers.grouping import convert_groups
from shopcorpus.ingest.readers.values import Cells, cells_of, code, columns, flag, split
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.catalog import Variant
from shopcorpus.schemas.row import Row

_COLUMNS = columns("shopify-products", "handle", "title")
_OWN_COLUMNS = re.compile(r"option1 value|variant price|body \(html\)|url handle")


def _detect(source: Source) -> bool:
    return any(map(_OWN_COLUMNS.fullmatch, source.header())) and _COLUMNS.fit(source)


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    build = Assembler("shopify", options)
    for source in sources:
        read = partial(_COLUMNS.read, source, {})
        file = _File(source, build, PriceColumn(cells_of(read, "price"), options.decimal))
        yield from convert_groups(source, read, _handle, file.product)


def _handle(row: Cells) -> list[str]:
    """Shopify makes a missing handle from the title."""
    return [code(row["handle"]).lower() or slug(row["title"])]


@dataclass
class _File:
    source: Source
    build: Assembler
    numbers: PriceColumn

    def product(self, handle: str, items: list[Item]) -> Sequence[Row]:
        # Only one row describes the product, and sorting can have moved it.
        line, head, _ = next((item for item in items if item.value["title"].strip()), items[0])
        name_variant = variant_ids(handle)

        def variant(row: Cells) -> Variant:
            options = {
                head.get(f"option{n}_name") or f"option {n}": value
                for n in "123"
                if (value := code(row.get(f"option{n}_value"))).lower() not in ("", "default title")
            }
            stock = self._stock(row)
            return self.build.variant(
                name_variant(options.values()),
                self.numbers.parse(row.get("price"), self.build.options.currency),
                available=stock is None or stock > 0 or flag(row.get("oversell", ""), False),
                stock=stock,
                sku=row.get("sku", ""),
                options=options,
            )

        offers = [item for item in items if _is_variant(item.value)] or [Item(line, head)]
        return self.build.product(
            self.source,
            line,
            handle,
            head["title"],
            convert_variants(self.source, offers, Cells, variant),
            description=head.get("description", ""),
            brand=head.get("vendor", ""),
            categories=[head.get("type", ""), head.get("category", "")],
            tags=split(head.get("tags", "")),
            images=[
                i.value.get(column, "") for column in ("image", "variant_image") for i in items
            ],
            published=flag(head.get("published", ""), True) and flag(head.get("status", ""), True),
        )

    def _stock(self, row: Cells) -> int | None:
        """A shop with several locations exports no quantities at all."""
        if "stock" not in row or not row.get("tracker", row["stock"]).strip():
            return None
        return self.numbers.count(row["stock"]) or 0


def _is_variant(row: Cells) -> bool:
    return any(row.get(column, "").strip() for column in ("option1_value", "price", "sku"))


READER = Reader(name="shopify-csv", detect=_detect, read=_read)
