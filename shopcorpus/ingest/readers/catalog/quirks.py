"""The rules of some storefronts that a layout cannot state, and a reader for each layout."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

from shopcorpus.ingest.reader import Reader, ReadOptions, reject
from shopcorpus.ingest.readers.catalog.assembly import Assembler, Listing
from shopcorpus.ingest.readers.catalog.storefronts import Storefront
from shopcorpus.ingest.readers.layouts import Layout, layouts
from shopcorpus.ingest.readers.values import Cells, code, flag, identifier
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.money import format_money
from shopcorpus.schemas.row import Row

_BOOKKEEPING = {"has_options", "required_options", "quantity_and_stock_status"}


class _Magento(Storefront):
    """A configurable product lists its children by SKU, which counts in any letter case."""

    def owners(self, row: Listing) -> Sequence[str]:
        return self._parents.get(_key(row)) or [identifier(row.sku) and _key(row)]

    def assemble(self, key: str, rows: list[Listing]) -> Iterator[Row]:
        kept: dict[str, Listing] = {}
        for row in sorted(rows, key=lambda row: bool(row.get("store_view_code"))):
            if (first := kept.setdefault(_key(row), row)) is not row:
                kind = "a store view's version" if row.get("store_view_code") else "a repeat"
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
        facts = _pairs(head.get("additional_attributes", ""))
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
        by_default = flag(row.get("use_config_manage_stock", ""), False)
        is_managed = by_default or flag(row.get("manage_stock", ""), True)
        kind = row["product_type"].lower()
        if not is_managed or kind in ("configurable", "bundle", "grouped"):
            row.stock = None
        if kind == "configurable" or (is_managed and not flag(row.get("is_in_stock", ""), True)):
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


class _BigCommerce(Storefront):
    """A Rule row changes the price of the variants that it names, or stops their sale."""

    def assemble(self, key: str, rows: list[Listing]) -> Iterator[Row]:
        self._rules = [row for row in rows if row.kind == "rule" and row.is_published]
        return super().assemble(key, rows)

    def prepare(self, head: Listing, row: Listing) -> None:
        # A newer export shows the outcome of the rules in the SKU's own row.
        is_worked_out = row.price not in ("", head.price)
        super().prepare(head, row)
        for rule in filter(partial(_applies, row), self._rules):
            row.enabled = row.enabled if flag(rule.enabled, True) else "no"
            how, amount = re.findall(r"^(?:\[(\w+)\])?(.*)", rule.get("price", "").upper())[0]
            if amount and how in ("", "FIXED"):
                row.price, row.sale_price, is_worked_out = amount, "", False
            elif amount and not is_worked_out:
                change = f"-{amount}" if how == "REMOVE" else amount
                row.price, row.sale_price = (
                    self._changed(p, change) for p in (row.price, row.sale_price)
                )
            if flag(rule.get("stop processing rules", ""), False):
                break

    def _changed(self, price: str, change: str) -> str:
        if (old := self.numbers.parse(price, self.options.currency)) is None:
            return ""
        return format_money(old.minor + self.numbers.change(change, *old), old.currency)


def _applies(row: Listing, rule: Listing) -> bool:
    """A rule names a SKU, or one or more values for each of some options."""
    if not rule.options:
        return bool(rule.sku) and code(rule.sku) == code(row.sku)
    return {name for name, _ in rule.options} == {
        name for name, _ in {*rule.options} & {*row.options}
    }


class _PrestaShop(Storefront):
    """Combinations come in a file of their own, which names each product by id or reference."""

    combinations: dict[tuple[str, str], list[Listing]]

    @classmethod
    def read_all(cls, layout: Layout, sources: Sequence[Source], build: Assembler) -> Iterator[Row]:
        waiting = defaultdict[tuple[str, str], list[Listing]](list)
        for source in sorted(sources, key=lambda source: layout.has(source, "title")):
            file = cls.open(layout, source, build)
            file.combinations = waiting
            if layout.has(source, "title"):
                yield from file.products()
                continue
            for line, row, error in file.read():
                if error:
                    yield reject(source, line, error, row)
                else:
                    waiting[("id", code(row.id)) if row.id else ("sku", row.parent_sku)].append(row)
        for row in (row for rows in waiting.values() for row in rows if not row.parent):
            yield row.reject("the combination's product is not in the files. Ingest them together")

    def assemble(self, key: str, rows: list[Listing]) -> Iterator[Row]:
        head = rows[0]
        names = [("id", key), *([("sku", head.sku)] if head.sku else [])]
        own = [row for name in names for row in self.combinations.get(name, ())]
        for row in own:
            row.parent, row.kind = key, "variant"
        if self._shows_stock_as_status:
            head.published = ""
        return super().assemble(key, rows + own)

    @cached_property
    def _shows_stock_as_status(self) -> bool:
        """From 1.7 to 8, the product list exports as `Status` whether a product is sold out."""
        return (
            "product id" in self.source.header()
            and "position" in self.source.header()
            and all(
                row.published == str(int(not re.match("[1-9]", row.stock or "")))
                for row in self.rows()
            )
        )


_QUIRKS = {"magento": _Magento, "bigcommerce-legacy": _BigCommerce, "prestashop": _PrestaShop}


def _read(layout: Layout, sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    storefront = _QUIRKS.get(layout.name, Storefront)
    return storefront.read_all(layout, sources, Assembler(layout.platform, options))


READERS = [
    Reader(name=layout.name, detect=layout.detect, read=partial(_read, layout))
    for layout in layouts("catalog").values()
    if layout.rows
]
