"""Builds products by the rules that hold on every platform."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from msgspec.structs import replace

from shopcorpus.ingest.markup import html_to_text
from shopcorpus.ingest.prices import LARGEST, Price
from shopcorpus.ingest.reader import ReadOptions, convert
from shopcorpus.ingest.readers.values import code, distinct, label, named_values
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.catalog import Product, Variant
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.row import Reject

S = TypeVar("S")


def slug(text: str) -> str:
    return re.sub(r"[^\w.+]+", "-", text.lower()).strip("-")


def variant_ids(product: str) -> Callable[[Iterable[str]], str]:
    """Names a product's variants by their option values, as `tee/red/m`, if nothing else does."""
    named: dict[str, list[str]] = {}

    def name(values: Iterable[str]) -> str:
        values = [value.lower() for value in values]
        short = "/".join([product, *map(slug, values)])
        # `1/2` and `1-2` are two values with one slug.
        clashes = named.setdefault(short, values) != values
        return f"{short}-{stable_id(values)[:4]}" if clashes else short

    return name


def convert_variants(
    source: Source, items: Iterable[Item], shape: type[S], make: Callable[[S], Variant]
) -> Iterator[Variant | Reject]:
    """One product's variants. A bad or repeated one is a reject, and costs nothing else."""
    lines: dict[str, int] = {}

    def once(value: S, line: int) -> Variant:
        variant = make(value)
        if (name := variant.source_id) in lines:
            raise ValueError(f"the variant {name!r} is already on line {lines[name]}")
        lines[name] = line
        return variant

    return convert(source, items, shape, once)


@dataclass
class Assembler:
    platform: str
    options: ReadOptions
    _owners: dict[str, str] = field(default_factory=dict)
    """The product that each variant's source id belongs to."""

    def variant(
        self,
        source_id: str,
        price: Price | None,
        *,
        available: bool,
        stock: int | None = None,
        sku: str = "",
        options: Mapping[str, object] | None = None,
    ) -> Variant:
        if not source_id:
            raise ValueError("the variant has no id")
        if stock and stock >= LARGEST:
            raise ValueError(f"a stock of {stock} is too large to be true")
        return Variant(
            id=self.options.row_id(self.platform, "variant", source_id),
            source_id=source_id,
            sku=code(sku),
            options=named_values(options or {}),
            price_minor=price.minor if price else None,
            currency=price.currency if price else self.options.currency,
            # Oversold stock is exported as a negative number, and none of it is on hand.
            stock=None if stock is None else max(stock, 0),
            available=available,
        )

    def product(
        self,
        source: Source,
        line: int,
        source_id: str,
        title: str,
        variants: Iterable[Variant | Reject],
        *,
        description: str = "",
        brand: str = "",
        categories: Iterable[str] = (),
        tags: Iterable[str] = (),
        images: Iterable[str] = (),
        attributes: Mapping[str, object] | None = None,
        published: bool = True,
    ) -> list[Product | Reject]:
        """The rejects among `variants`, and then the product if a variant is left."""
        if not source_id or not title.strip():
            raise ValueError(f"the product has no {'title' if source_id else 'id'}")
        made = list(variants)
        if not made:
            raise ValueError("the product has no variants")
        rows: list[Product | Reject] = [row for row in made if isinstance(row, Reject)]
        if kept := [row for row in made if isinstance(row, Variant)]:
            product = Product(
                id=self.options.row_id(self.platform, source_id),
                source=source.name,
                line=line,
                source_id=source_id,
                title=label(title),
                variants=tuple(self._owned_by(source_id, kept)),
                description=html_to_text(description).strip(),
                brand=label(brand),
                categories=distinct(" > ".join(distinct(path.split(">"))) for path in categories),
                tags=distinct(tags),
                images=distinct(images),
                attributes={
                    name: html_to_text(value).strip() if "&" in value or "<" in value else value
                    for name, value in named_values(attributes or {}).items()
                },
                published=published,
            )
            rows.append(product)
        return rows

    def _owned_by(self, product: str, variants: Iterable[Variant]) -> Iterator[Variant]:
        """A tool call names a variant alone, so one that two products list needs two ids."""
        for variant in variants:
            if self._owners.setdefault(variant.source_id, product) == product:
                yield variant
            else:
                source_id = f"{product}/{variant.source_id}"
                row_id = self.options.row_id(self.platform, "variant", source_id)
                yield replace(variant, id=row_id, source_id=source_id)
