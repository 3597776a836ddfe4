"""A reader for each entry of layouts.toml, with the rules that a layout cannot state."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

from msgspec.structs import replace

from shopcorpus.ingest.reader import reject
from shopcorpus.ingest.readers.catalog.assembly import Listing
from shopcorpus.ingest.readers.catalog.storefronts import Storefront
from shopcorpus.ingest.readers.layouts import layouts
from shopcorpus.ingest.readers.shopify_api import ShopifyFile, cut_short
from shopcorpus.ingest.readers.values import Cells, bare, code, flag, identifier
from shopcorpus.schemas.money import format_money
from shopcorpus.schemas.row import Row

_ECOM_FIELDS = {"key", "商品ID", "商品名称", "商品状态", "商品描述", "商品价格"}
_BOOKKEEPING = {"has_options", "required_options", "quantity_and_stock_status"}


class _Magento(Storefront):
    """A configurable product lists its children by SKU, which counts in any letter case."""

    def owners(self, row: Listing) -> Sequence[str]:
        return self._parents.get(_key(row)) or [identifier(row.sku) and _key(row)]

    def group(self, key: str, rows: list[Listing]) -> Iterator[Row]:
        kept: dict[str, Listing] = {}
        for row in sorted(rows, key=lambda row: bool(row.store_view_code)):
            if (first := kept.setdefault(_key(row), row)) is not row:
                kind = "a store view's version" if row.store_view_code else "a repeat"
                yield row.reject(f"the row is {kind} of line {first.line}, which is kept")
        if (head := kept.get(key)) is None:
            raise ValueError("its configurable product is itself listed as a variation")
        children = _children(head)
        for sku, options in children.items():
            if sku in kept:
                kept[sku].options = tuple(options.items())
            else:
                yield reject(
                    self.source, head.line, f"the variation {sku!r} is not in the file", sku
                )
        facts = _pairs(head.additional_attributes)
        head.brand = facts.pop("brand", "") or facts.pop("manufacturer", "")
        head.attributes = tuple(
            (name.replace("_", " "), value.replace("|", ", "))
            for name, value in facts.items()
            if name not in _BOOKKEEPING
        )
        offers = [kept[sku] for sku in children if sku in kept]
        yield from self.finish(code(head.sku), head, offers or [head], offers)

    def prepare(self, head: Listing, row: Listing) -> None:
        # The store's own settings are not exported, and by default it manages stock.
        if not flag(row.use_config_manage_stock, False) and not flag(row.manage_stock, True):
            row.stock, row.in_stock = None, ""
        if row.kind.lower() in ("configurable", "bundle", "grouped"):
            row.stock = None
        if row.kind.lower() == "configurable" or not flag(row.in_stock, True):
            row.enabled = "no"

    @cached_property
    def _parents(self) -> dict[str, list[str]]:
        parents: dict[str, list[str]] = {}
        for row in self.rows():
            for child in _children(row):
                parents[child] = list(dict.fromkeys([*parents.get(child, ()), _key(row)]))
        return parents


def _key(row: Listing) -> str:
    return code(row.sku).lower()


def _children(row: Listing) -> dict[str, Cells]:
    """The options of each variation. Older versions list a child once for each option."""
    children: dict[str, Cells] = {}
    for pairs in map(_pairs, filter(None, row.configurable_variations.split("|"))):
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


class _BigCommerce(Storefront):
    """A Rule row changes the price of the variants that it names, or stops their sale."""

    def group(self, key: str, rows: list[Listing]) -> Iterator[Row]:
        self._rules = [row for row in rows if row.kind == "rule" and row.is_published]
        return super().group(key, rows)

    def prepare(self, head: Listing, row: Listing) -> None:
        # A newer export shows the outcome of the rules in the SKU's own row, an older one nought.
        if row is not head:
            row.price = re.sub(r"^\[FIXED\]|^[0.,]+$", "", row.price)
        is_worked_out = row.price not in ("", head.price)
        super().prepare(head, row)
        for rule in filter(partial(_applies, row), self._rules):
            row.enabled = row.enabled if flag(rule.enabled, True) else "no"
            how, amount = re.findall(r"^(?:\[(\w+)\])?(.*)", rule.price.upper())[0]
            if amount and how in ("", "FIXED"):
                row.price, row.sale_price, is_worked_out = amount, "", False
            elif amount and not is_worked_out:
                change = f"-{amount}" if how == "REMOVE" else amount
                row.price = self._changed(row.price, change)
                row.sale_price = self._changed(row.sale_price, change)
            if flag(rule.stop_processing_rules, False):
                break

    def _changed(self, price: str, change: str) -> str:
        if (old := self.numbers.parse(price, self.options.currency)) is None:
            return ""
        return format_money(old.minor + self.numbers.change(change, *old), old.currency)


def _applies(row: Listing, rule: Listing) -> bool:
    """A rule names a SKU, or one or more values for each of some options."""
    if not rule.options:
        return bool(rule.sku) and code(rule.sku) == code(row.sku)
    return dict(rule.options).keys() == dict({*rule.options} & {*row.options}).keys()


class _PrestaShop(Storefront):
    """Combinations come in a file of their own, which names each product by id or reference."""

    def convert(self) -> Iterator[Row]:
        if self.layout.has(self.source, "title"):
            yield from super().convert()
        else:
            yield from (
                reject(self.source, i.line, i.error, i.value) for i in self.read() if i.error
            )
        waiting = self.files[0].combinations.values() if self is self.files[-1] else ()
        for row in (row for rows in waiting for row in rows if not row.parent):
            yield row.reject("the combination's product is not in the files. Ingest them together")

    def group(self, key: str, rows: list[Listing]) -> Iterator[Row]:
        head, combinations = rows[0], self.files[0].combinations
        own = combinations.get(key, []) + combinations.get(f"sku {head.sku}", [])
        for row in own:
            row.parent, row.kind = key, "variant"
        if self._shows_stock_as_status:
            head.published = ""
        return super().group(key, rows + own)

    @cached_property
    def combinations(self) -> dict[str, list[Listing]]:
        found = defaultdict(list)
        for file in self.files:
            for row in () if self.layout.has(file.source, "title") else file.rows():
                found[code(row.id) or f"sku {row.parent_sku or None}"].append(row)
        return found

    @cached_property
    def _shows_stock_as_status(self) -> bool:
        """From 1.7 to 8, the product list exports as `Status` whether a product is sold out."""
        stocked = re.compile("[1-9]").match
        fits = (r.published[:1] == ("0" if stocked(r.stock or "") else "1") for r in self.rows())
        return {"productid", "position"} <= set(map(bare, self.source.header())) and all(fits)


class _Shopify(ShopifyFile, Storefront):
    def record(self, head: Listing) -> Iterator[Row]:
        if fault := cut_short(head, "product", "variants", "images", "media", "collections"):
            row_id = self.options.row_id(self.layout.platform, identifier(head.id))
            yield replace(head.reject(f"{fault}. Those stored before are kept"), row_id=row_id)
        yield from super().record(head)

    def prepare(self, head: Listing, row: Listing) -> None:
        if not row.option_values and row.title != "Default Title":
            row.options = (("title", row.title),)


class _EcomBench(Storefront):
    def record(self, head: Listing) -> Iterator[Row]:
        """Its notes on gifts, fitting and repairs become attributes."""
        head.attributes = tuple((k, _as_text(v)) for k, v in head.items() if k not in _ECOM_FIELDS)
        return super().record(head)


def _as_text(value: object) -> str:
    if isinstance(value, list):
        return "\n".join(map(_as_text, value))
    return "：".join(map(_as_text, value.values())) if isinstance(value, dict) else code(value)


_OWN_RULES = {
    "magento": _Magento,
    "bigcommerce-legacy": _BigCommerce,
    "prestashop": _PrestaShop,
    "shopify-api": _Shopify,
    "ecom-bench": _EcomBench,
}
READERS = [
    _OWN_RULES.get(name, Storefront).reader(layout)
    for name, layout in layouts("catalog").items()
    if layout.rows or layout.records
]
