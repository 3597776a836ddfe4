"""Products that come as JSON: from Shopify's Admin API, tau2-bench and ECom-Bench."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers import ecom_bench, shopify_api, tau2_db
from shopcorpus.ingest.readers.catalog.assembly import Assembler, Listing
from shopcorpus.ingest.readers.catalog.storefronts import Storefront
from shopcorpus.ingest.readers.layouts import layouts
from shopcorpus.ingest.readers.values import code, identifier
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.row import Row

_ECOM_FIELDS = {"key", "商品ID", ecom_bench.PRODUCT, "商品状态", "商品描述", "商品价格"}


def _read(
    name: str,
    records: Callable[[Source], Iterable[Item]],
    make: Callable[[Storefront, Listing], Iterable[Row]],
    sources: Sequence[Source],
    options: ReadOptions,
) -> Iterator[Row]:
    layout = layouts("catalog")[name]
    build = Assembler(layout.platform, options)
    for source in sources:
        file = Storefront.of_json(layout, Listing, source, records, options)
        file.build = build
        yield from file.each(make)


def _shopify(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    pages = shopify_api.Pages("product")
    yield from _read("shopify-api", pages.resources, _shopify_product, sources, options)
    yield from pages.missing()


def _shopify_product(file: Storefront, head: Listing) -> Iterator[Row]:
    key, offers = identifier(head.id), head.inner(head.variants)
    if cut := shopify_api.cut_short(head, "variants", "images", "media", "collections"):
        reason = f"{shopify_api.CUT_SHORT} the product's {cut}. Those stored before are kept"
        yield replace(head.reject(reason), row_id=file.options.row_id(file.layout.platform, key))
    for row in offers:
        if not row.option_values and row.title != "Default Title":
            row.options = (("title", row.title),)
    yield from file.finish(key, head, offers, [])


def _tau2_product(file: Storefront, head: Listing) -> Iterator[Row]:
    return file.finish(identifier(head.id), head, head.inner(head.variants), [])


def _ecom_product(file: Storefront, head: Listing) -> Iterator[Row]:
    """Its notes on gifts, fitting and repairs become attributes."""
    head.attributes = tuple((k, _as_text(v)) for k, v in head.items() if k not in _ECOM_FIELDS)
    return file.finish(identifier(head.id), head, [head], [])


def _as_text(value: object) -> str:
    if isinstance(value, list):
        return "\n".join(map(_as_text, value))
    return "：".join(map(_as_text, value.values())) if isinstance(value, dict) else code(value)


def _is_shopify(source: Source) -> bool:
    return shopify_api.holds(source, "product", "variants", {"handle", "body_html"})


_TAU2 = partial(tau2_db.entries, table="products")
_ECOM = partial(ecom_bench.entries, kind=ecom_bench.PRODUCT)
READERS = [
    Reader(name="shopify-api", detect=_is_shopify, read=_shopify),
    Reader(name="tau2", detect=tau2_db.detect, read=partial(_read, "tau2", _TAU2, _tau2_product)),
    Reader(
        name="ecom-bench",
        detect=partial(ecom_bench.holds, kind=ecom_bench.PRODUCT),
        read=partial(_read, "ecom-bench", _ECOM, _ecom_product),
    ),
]
