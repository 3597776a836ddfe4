"""Products from Shopify's Admin API: REST, GraphQL or a bulk operation."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from msgspec import Struct

from shopcorpus.ingest.prices import parse_price
from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers.catalog.assembly import Assembler, convert_variants, variant_ids
from shopcorpus.ingest.readers.grouping import convert_each
from shopcorpus.ingest.readers.shopify_api import Money, first_resources, is_graphql, resources
from shopcorpus.ingest.readers.values import flag, split
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.catalog import Variant
from shopcorpus.schemas.row import Row


class _Option(Struct):
    name: str = ""
    value: str = ""


class _InventoryItem(Struct):
    tracked: bool = True


class _Variant(Struct):
    id: str = ""
    sku: str = ""
    title: str = ""
    price: Money | str | float = ""
    option1: str = ""
    option2: str = ""
    option3: str = ""
    selected_options: list[_Option] = []
    inventory_quantity: int | None = None
    inventory_policy: str = "deny"
    inventory_management: str | None = None
    inventory_item: _InventoryItem | None = None
    available_for_sale: bool | None = None
    available: bool | None = None


class _Image(Struct):
    src: str = ""
    url: str = ""


class _Media(Struct):
    image: _Image | None = None


class _Group(Struct):
    full_name: str = ""
    name: str = ""
    title: str = ""


class _Product(Struct):
    title: str
    id: str = ""
    handle: str = ""
    body_html: str = ""
    description_html: str = ""
    description: str = ""
    vendor: str = ""
    product_type: str = ""
    category: _Group | None = None
    collections: list[_Group] = []
    tags: str | list[str] = ""
    status: str = ""
    published_at: str | None = None
    options: list[_Option] = []
    variants: list[Any] = []
    featured_image: _Image | None = None
    images: list[_Image] = []
    media: list[_Media] = []


def _detect(source: Source) -> bool:
    return is_graphql(source, "product") or any(
        "variants" in product and product.keys() & {"handle", "body_html"}
        for product in first_resources(source, "product")
    )


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    build = Assembler("shopify", options)
    for source in sources:
        make = partial(_product, build, source)
        yield from convert_each(source, resources(source, "product"), _Product, make)


def _product(build: Assembler, source: Source, product: _Product, line: int) -> Sequence[Row]:
    source_id = product.id or product.handle
    name_variant = variant_ids(source_id)

    def variant(variant: _Variant) -> Variant:
        price = variant.price if isinstance(variant.price, Money) else Money(variant.price)
        options = _options(product, variant)
        return build.variant(
            variant.id or name_variant(options.values()),
            parse_price(price.amount, price.currency_code or build.options.currency, "."),
            available=_is_available(variant),
            stock=_stock(variant),
            sku=variant.sku,
            options=options,
        )

    images = [product.featured_image, *product.images, *(media.image for media in product.media)]
    groups = filter(None, [product.category, *product.collections])
    return build.product(
        source,
        line,
        source_id,
        product.title,
        convert_variants(
            source, (Item(line, value) for value in product.variants), _Variant, variant
        ),
        description=product.body_html or product.description_html or product.description,
        brand=product.vendor,
        categories=[product.product_type, *(g.full_name or g.name or g.title for g in groups)],
        tags=split(product.tags) if isinstance(product.tags, str) else product.tags,
        images=(image.src or image.url for image in images if image),
        published=flag(product.status, True) and product.published_at != "",
    )


def _options(product: _Product, variant: _Variant) -> dict[str, str]:
    names = [*(option.name for option in product.options), "", "", ""]
    values = (variant.option1, variant.option2, variant.option3)
    pairs = [(option.name, option.value) for option in variant.selected_options]
    pairs += [(names[n] or f"option {n + 1}", value) for n, value in enumerate(values) if value]
    return {
        n: value for n, value in pairs or [("title", variant.title)] if value != "Default Title"
    }


def _stock(variant: _Variant) -> int | None:
    tracked = variant.inventory_item.tracked if variant.inventory_item else True
    return variant.inventory_quantity if tracked and variant.inventory_management != "" else None


def _is_available(variant: _Variant) -> bool:
    for stated in (variant.available_for_sale, variant.available):
        if stated is not None:
            return stated
    stock = _stock(variant)
    return stock is None or stock > 0 or flag(variant.inventory_policy, False)


READER = Reader(name="shopify-api", detect=_detect, read=_read)
