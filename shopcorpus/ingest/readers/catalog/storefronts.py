"""Reads the product table of any storefront that layouts.toml describes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import product, zip_longest
from math import prod

from shopcorpus.ingest.readers.catalog.assembly import CatalogFile, Listing, slug, variant_ids
from shopcorpus.ingest.readers.values import Cells, code, identifier, option_name, split
from shopcorpus.ingest.source import Item
from shopcorpus.schemas.catalog import Variant
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.row import Row

_EXTRAS = ("image", "video", "rule")
_SALE = ("sale_price", "discount", "discount_percent", "sale_starts", "sale_ends")
_STOCKING = ("enabled", "tracked", "shares_stock", "backorder")
_MOST_VARIANTS = 10_000


class Storefront(CatalogFile):
    """A platform with a rule that no layout can state overrides a step, in platforms.py."""

    def read(self) -> Iterator[Item]:
        items = super().read()
        return self._numbered(items) if self.layout.rows in ("below", "lists") else items

    def record(self, head: Listing) -> Iterator[Row]:
        offers = head.inner(head.variants) if "variants" in self.layout.columns else [head]
        return self.finish(identifier(head.id), head, offers, [])

    def owners(self, row: Listing) -> Sequence[str]:
        if self.layout.rows == "same_id":
            return [code(row.id).lower() or slug(row.title)]
        if self.layout.rows != "parent":
            return [identifier(row.parent)]
        if row.kind != "variant":
            return [identifier(row.id) or identifier(row.sku) or slug(row.title)]
        sku = code(row.parent_sku)
        return [row.parent or ((sku and identifier(self._ids.get(sku.lower()))) or sku)]

    def group(self, key: str, rows: list[Listing]) -> Iterator[Row]:
        if "kind" in self.layout.columns:
            if not (heads := [row for row in rows if row.kind not in ("variant", *_EXTRAS)]):
                raise ValueError("the variation's parent is not in the file. Export them together")
            head, offers = heads[0], [row for row in rows if row.kind == "variant"]
            yield from (row.reject(f"the row has the id of line {head.line}") for row in heads[1:])
            # What a product's own row says of options holds for all of its variants.
            head.attributes = (*head.attributes, *_options(head, head).items())
        else:
            # Only one row describes the product, and sorting can have moved it.
            head = next((row for row in rows if row.title), rows[0])
            offers = [row for row in rows if row.price or row.sku or any(row.option_values)]
        yield from self.finish(key, head, offers or [head], rows)

    def finish(
        self, key: str, head: Listing, offers: list[Listing], rows: Sequence[Listing]
    ) -> Iterator[Row]:
        if self.layout.rows == "lists":
            offers = _combinations(head)
        rows = [head, *(row for row in rows if row is not head)]
        lists = [row.images for row in rows] + [row.more_images for row in rows]
        head.images = tuple(url for urls in lists for url in urls)
        return self.product(key, head, offers, partial(self._offer, head, variant_ids(key)))

    def prepare(self, head: Listing, row: Listing) -> None:
        """Fills in what a variant's row leaves to its product's."""
        is_hidden = row.kind == "variant" and head.is_published and not row.is_published
        if is_hidden or row.kind == "parent":
            row.enabled = "no"
        if self.layout.inherits:
            prices = ("price", "net_price", *_SALE) if row.price in ("", head.price) else ()
            for field in (*_STOCKING, *prices):
                setattr(row, field, getattr(row, field) or getattr(head, field))
        if row.shares_stock:
            row.stock, row.in_stock, row.backorder = head.stock, head.in_stock, head.backorder

    def _offer(self, head: Listing, name: Callable[[Iterable[str]], str], row: Listing) -> Variant:
        self.prepare(head, row)
        options = {} if row is head and "kind" in self.layout.columns else _options(head, row)
        return self.variant(row, identifier(row.variant_id) or name(options.values()), options)

    @cached_property
    def _ids(self) -> Cells:
        return {code(row.sku).lower(): row.id for row in self.rows() if row.kind == "parent"}

    def _numbered(self, items: Iterator[Item]) -> Iterator[Item]:
        """Sets `parent` where only its place says which product a row is of."""
        key, name, varies, titles = "", "", False, Counter[str]()
        may_go_on = self.layout.rows == "below" and "kind" not in self.layout.columns
        for item in items:
            row = item.value
            if item.error:
                key = ""  # It may have been the product of the rows below it.
            elif may_go_on and (row.id or row.title) in ("", name):
                row.parent = key if varies else ""  # Without options above it, it has been moved.
            elif row.kind.lower() in ("variant", *_EXTRAS):
                row.parent, row.kind = key, row.kind.lower()
            else:
                name, varies = row.id or row.title, any(row.option_values)
                titles[name] += not row.id
                key = row.id or (name and stable_id(name.lower())[:12])
                row.parent = key = f"{key}-{titles[name]}" if key and titles[name] > 1 else key
            yield item


def _options(head: Listing, row: Listing) -> Cells:
    """An option with no name has the product's, and one with no value has any of its values."""
    options = dict(row.options)
    listed = zip_longest(row.option_names, row.option_values, head.option_names, fillvalue="")
    for number, (name, value, heads_name) in enumerate(listed, 1):
        if name and not value and row.kind == "variant":
            value = _options(head, head).get(option_name(name), "")
        if value := code(value):
            options[option_name(name or heads_name or f"option {number}")] = value
    return options


def _combinations(head: Listing) -> list[Listing]:
    """A variant for each choice from the row's lists of values."""
    lists = {name: split(values) for name, values in _options(head, head).items()}
    if prod(map(len, lists.values())) > _MOST_VARIANTS:
        raise ValueError(f"the options make over {_MOST_VARIANTS:,} variants")
    offers = head.inner(head for _ in product(*lists.values()))
    for offer, values in zip(offers, product(*lists.values()), strict=True):
        offer.option_names, offer.option_values = tuple(lists), values
        offer.sku = "" if lists else head.sku  # The export does not say whose each SKU is.
    return offers
