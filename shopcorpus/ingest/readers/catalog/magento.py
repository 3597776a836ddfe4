"""Magento 2's product CSV: a row per product, and configurable ones list their simple children."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from shopcorpus.ingest.prices import PriceColumn
from shopcorpus.ingest.reader import Reader, ReadOptions, reject
from shopcorpus.ingest.readers.catalog.assembly import Assembler, convert_variants
from shopcorpus.ingest.readers.grouping import convert_groups
from shopcorpus.ingest.readers.values import (
    Cells,
    bare,
    cells_of,
    code,
    columns,
    flag,
    identifier,
    split,
)
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.catalog import Variant
from shopcorpus.schemas.row import Row

_COLUMNS = columns("magento-products", "sku", "product_type")
_OWN_COLUMNS = {"attributesetcode", "configurablevariations", "productonline", "storeviewcode"}
_COMPOSITE = {"configurable", "bundle", "grouped"}
_BOOKKEEPING = {"has_options", "required_options", "quantity_and_stock_status"}


def _detect(source: Source) -> bool:
    return not _OWN_COLUMNS.isdisjoint(map(bare, source.header())) and _COLUMNS.fit(source)


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    build = Assembler("magento", options)
    for source in sources:
        file = _File(source, build)
        yield from convert_groups(source, file.read, file.owners, file.product)


class _File:
    def __init__(self, source: Source, build: Assembler) -> None:
        self.source = source
        self.build = build
        self.read = partial(_COLUMNS.read, source, {})
        prices = cells_of(self.read, "price", "special_price", "qty")
        self.numbers = PriceColumn(prices, build.options.decimal)
        self.parents: dict[str, tuple[str, ...]] = {}
        for row in (item.value for item in self.read() if not item.error):
            for child in _children(row):
                if (parent := _key(row)) not in self.parents.get(child, ()):
                    self.parents[child] = (*self.parents.get(child, ()), parent)

    def owners(self, row: Cells) -> Sequence[str]:
        return self.parents.get(_key(row)) or [identifier(row["sku"]) and _key(row)]

    def product(self, key: str, items: list[Item]) -> Iterator[Row]:
        by_sku: defaultdict[str, list[Item]] = defaultdict(list)
        for item in sorted(items, key=lambda item: bool(item.value.get("store_view_code"))):
            by_sku[_key(item.value)].append(item)
        for first, *others in by_sku.values():
            for item in others:
                kind = "a store view's version" if item.value.get("store_view_code") else "a repeat"
                reason = f"the row is {kind} of line {first.line}, which is kept"
                yield reject(self.source, item.line, reason, item.value)
        if key not in by_sku:
            raise ValueError("its configurable product is itself listed as a variation")
        line, head, _ = by_sku[key][0]
        children = _children(head)
        for child in sorted(children.keys() - by_sku.keys()):
            yield reject(self.source, line, f"the variation {child!r} is not in the file", child)
        offers = [by_sku[child][0] for child in children if child in by_sku] or [by_sku[key][0]]
        attributes = _pairs(head.get("additional_attributes", ""))
        rows = [head, *(offer.value for offer in offers)]
        yield from self.build.product(
            self.source,
            line,
            code(head["sku"]),
            head.get("name", ""),
            convert_variants(self.source, offers, Cells, partial(self._variant, children)),
            description=head.get("description") or head.get("short_description", ""),
            brand=attributes.pop("brand", "") or attributes.pop("manufacturer", ""),
            categories=map(_category, split(head.get("categories", ""), ",|")),
            tags=split(head.get("meta_keywords", "")),
            images=(image for row in rows for image in _images(row)),
            attributes={
                name.replace("_", " "): value.replace("|", ", ")
                for name, value in attributes.items()
                if name not in _BOOKKEEPING
            },
            published=_is_enabled(head)
            and not head.get("visibility", "").lower().startswith("not"),
        )

    def _variant(self, children: dict[str, Cells], row: Cells) -> Variant:
        kind = row["product_type"].strip().lower()
        stock = None if kind in _COMPOSITE else self.numbers.count(row.get("qty"))
        # The store's own settings are not exported, and by default it manages stock.
        if flag(row.get("use_config_manage_stock", ""), False) or flag(
            row.get("manage_stock", ""), True
        ):
            in_stock = flag(row.get("is_in_stock", ""), True) and (
                stock is None
                or stock > (self.numbers.count(row.get("out_of_stock_qty")) or 0)
                or identifier(row.get("allow_backorders")) == "2"  # and tell the customer
                or flag(row.get("allow_backorders", ""), False)
            )
        else:
            stock, in_stock = None, True
        sale = "" if row.get("special_price_to_date") else row.get("special_price")
        return self.build.variant(
            code(row["sku"]),
            self.numbers.parse(sale or row.get("price"), self.build.options.currency),
            available=in_stock and _is_enabled(row) and kind != "configurable",
            stock=stock,
            sku=row["sku"],
            options=children.get(_key(row)),
        )


def _key(row: Cells) -> str:
    """Magento's identity is the SKU, in any letter case."""
    return code(row["sku"]).lower()


def _is_enabled(row: Cells) -> bool:
    online = identifier(row.get("product_online"))
    return online != "2" and flag(online, True)


def _children(row: Cells) -> dict[str, Cells]:
    """The options of each variation. Older versions list a child once for each option."""
    children: dict[str, Cells] = {}
    for pairs in map(_pairs, filter(None, row.get("configurable_variations", "").split("|"))):
        if sku := pairs.pop("sku", "").lower():
            pairs.pop("default", None)
            children.setdefault(sku, {}).update(pairs)
    return children


def _pairs(cell: str) -> Cells:
    """`a=1,b=2`, where a value can hold commas, or be quoted by the Fields Enclosure setting."""
    parts = (part.partition("=") for part in re.split(r",(?=\w+=)", cell))
    return {
        name.strip().lower(): value.strip().replace('"|"', "|")[1:-1].replace('""', '"')
        if re.fullmatch('".*"', value.strip(), re.DOTALL)
        else value.strip()
        for name, _, value in parts
    }


def _category(path: str) -> str:
    """Without the root, such as `Default Category`, which customers never see."""
    return " > ".join(name.replace("\\/", "/") for name in re.split(r"(?<!\\)/", path)[1:])


def _images(row: Cells) -> list[str]:
    images = [row.get("base_image", ""), *row.get("additional_images", "").split(",")]
    return [image for image in images if image != "no_selection"]


READER = Reader(name="magento", detect=_detect, read=_read)
