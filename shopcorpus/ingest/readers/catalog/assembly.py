"""Builds products by the rules that hold on every platform."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, time, timedelta
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from shopcorpus.ingest.dates import AmbiguousDateError, parse_time
from shopcorpus.ingest.markup import html_to_text
from shopcorpus.ingest.prices import LARGEST
from shopcorpus.ingest.readers.fields import Fields, File
from shopcorpus.ingest.readers.values import distinct, flag, label, named_values, sku
from shopcorpus.schemas.catalog import Product, Sale, Variant
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.row import Reject, Row


class Listing(Fields):
    """A row about a product, one of its variants, or both. docs/catalog.md lists the fields."""

    kind = id = parent = parent_sku = variant_id = sku = ""
    title = summary = description = brand = material = published = visible = ""
    currency = price = net_price = surcharge = ""
    sale_price = on_sale = discount = discount_percent = sale_starts = sale_ends = ""
    enabled = available = in_stock = tracked = shares_stock = reserve = backorder = ""
    store_view_code = configurable_variations = additional_attributes = ""  # Magento's own
    manage_stock = use_config_manage_stock = stop_processing_rules = ""  # And BigCommerce's
    stock: str | None = None
    categories = tags = images = more_images = attributes = variants = tuple[Any, ...]()
    options = option_names = option_values = tuple[Any, ...]()

    @property
    def is_published(self) -> bool:
        return flag(self.published, True) and flag(self.visible, True)


def slug(text: str) -> str:
    return re.sub(r"[^\w.+]+", "-", text.lower()).strip("-")


def variant_ids(product: str) -> Callable[[Iterable[str]], str]:
    """Names a product's variants by their option values, as `tee/red/m`, if nothing else does."""
    named: dict[str, list[str]] = {}

    def name(values: Iterable[str]) -> str:
        values = [value.lower() for value in values if value]
        short = "/".join([product, *map(slug, values)])
        # `1/2` and `1-2` are two values with one slug.
        clashes = named.setdefault(short, values) != values
        return f"{short}-{stable_id(values)[:4]}" if clashes else short

    return name


class CatalogFile(File):
    AMOUNTS = ("price", "sale_price", "stock")
    ROW = Listing

    @cached_property
    def products_by_variant(self) -> dict[str, str]:
        return {}

    def product(
        self, key: str, head: Listing, offers: list[Listing], make: Callable[[Listing], Variant]
    ) -> Iterator[Row]:
        """The product, if a variant is left. A bad or repeated one costs only its own row."""
        if not key or not head.title.strip():
            raise ValueError(f"the product has no {'title' if key else 'id'}")
        if not offers:
            raise ValueError("the product has no variants")
        made = list(self._variants(key, offers, make))
        yield from (row for row in made if isinstance(row, Reject))
        if not (variants := tuple(row for row in made if isinstance(row, Variant))):
            return
        chosen = {name for variant in variants for name in variant.options}
        facts = dict(head.attributes) | ({"material": head.material} if head.material else {})
        text = "\n\n".join(distinct([head.summary, head.description]))
        yield Product(
            id=self.options.row_id(self.layout.platform, key),
            source=head.source.name,
            line=head.line,
            source_id=key,
            title=label(head.title),
            variants=variants,
            description=html_to_text(text).strip(),
            brand=label(head.brand),
            categories=distinct(" > ".join(distinct(path.split(">"))) for path in head.categories),
            tags=distinct(head.tags),
            images=distinct(head.images),
            attributes={
                name: html_to_text(value).strip() if "&" in value or "<" in value else value
                for name, value in named_values(facts).items()
                if name not in chosen
            },
            published=head.is_published,
            updated_at=self.updated_at(*(row.updated_at for row in (head, *offers))),
        )

    def variant(self, row: Listing, source_id: str, options: Mapping[str, object]) -> Variant:
        stock = self.numbers.count(row.stock) if flag(row.tracked, True) else None
        if row.stock == "" and flag(row.tracked, False):
            stock = 0
        if stock is None:
            on_hand = flag(row.in_stock, True)
        elif stock >= LARGEST:
            raise ValueError(f"a stock of {stock} is too large to be true")
        else:
            reserve = self.numbers.count(row.reserve) or 0
            on_hand = stock > reserve or flag(row.backorder, False)
        price, currency, sale = self._prices(row)
        return Variant(
            id=self.options.row_id(self.layout.platform, "variant", source_id),
            source_id=source_id,
            sku=sku(row.sku),
            options=named_values(options),
            price_minor=price,
            currency=currency,
            sale=sale,
            # Oversold stock is exported as a negative number, and none of it is on hand.
            stock=None if stock is None else max(stock, 0),
            available=flag(row.available, on_hand) and flag(row.enabled, True),
        ).at(datetime.now(UTC))

    def _variants(
        self, key: str, offers: Sequence[Listing], make: Callable[[Listing], Variant]
    ) -> Iterator[Variant | Reject]:
        lines: dict[str, int] = {}
        for row in offers:
            try:
                variant = make(row)
                if (name := variant.source_id) in lines:
                    raise ValueError(f"the variant {name!r} is already on line {lines[name]}")
            except (ValueError, ArithmeticError) as fault:
                yield row.reject(str(fault))
                continue
            lines[name] = row.line
            # A tool call names a variant alone, so one that two products list needs two ids.
            if self.files[0].products_by_variant.setdefault(name, key) != key:
                row_id = self.options.row_id(self.layout.platform, "variant", f"{key}/{name}")
                variant = replace(variant, id=row_id, source_id=f"{key}/{name}")
            yield variant

    def _prices(self, row: Listing) -> tuple[int | None, str, Sale | None]:
        currency = self.numbers.currency(row.currency, self.options.currency)
        offer = row.sale_price if row.sale_price and flag(row.on_sale, True) else ""
        regular, currency = self.numbers.parse(row.price, currency) or (None, currency)
        lower, currency = self.numbers.parse(offer, currency) or (None, currency)
        if regular is not None and (row.surcharge or row.discount or row.discount_percent):
            # A surcharge is without tax, even where the price is with it.
            net, _ = self.numbers.parse(row.net_price, currency) or (0, "")
            more = self.numbers.change(row.surcharge, regular, currency)
            regular += round(more * regular / net) if net else more
            off = self.numbers.change(row.discount, regular, currency)
            off = off or self.numbers.change(f"{row.discount_percent or 0}%", regular, currency)
            if regular < max(off, 0):
                raise ValueError("the price is negative once its changes are made")
            lower = regular - off if off else lower
        if lower is None:
            return regular, currency, None
        starts, ends = self._sale_time(row.sale_starts), self._sale_time(row.sale_ends)
        if ends and ends.time() == time() and "T" not in row.sale_ends:
            ends += timedelta(days=1)  # A day with no hour is the sale's last.
        return regular, currency, Sale(lower, regular, starts, ends)

    def _sale_time(self, cell: str) -> datetime | None:
        try:
            return self.time(cell)
        except AmbiguousDateError:
            latest = max(filter(None, (parse_time(cell, "dmy"), parse_time(cell, "mdy"))))
            if latest + timedelta(days=1) > datetime.now(UTC):
                raise
            return latest  # It is past either way.
