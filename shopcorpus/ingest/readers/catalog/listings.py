"""Products from flat listings: one row for each thing on sale, as in a feed or a plain table."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile

from shopcorpus.ingest.prices import PriceColumn, parse_currency
from shopcorpus.ingest.readers.catalog.assembly import Assembler, convert_variants, variant_ids
from shopcorpus.ingest.readers.grouping import convert_groups
from shopcorpus.ingest.readers.values import (
    Cells,
    cells_of,
    code,
    flag,
    identifier,
    parse_options,
    split,
)
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.catalog import Variant
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.row import Row

_OPTIONS = ("color", "size", "material", "pattern", "style", "gender", "age_group")


def read_listings(
    source: Source, read: Callable[[], Iterable[Item]], build: Assembler
) -> Iterator[Row]:
    """`read` gives rows keyed as the product tables in vocabulary.toml are."""
    numbers = PriceColumn(cells_of(read, "price", "sale_price"), build.options.decimal)
    return convert_groups(source, read, _product_id, _File(source, build, numbers).products)


def _product_id(row: Cells) -> list[str]:
    """With no id, one is made from what names the product, so that a new price only updates it."""
    if own := _parent(row) or identifier(row.get("id")):
        return [own]
    if not row.get("title", "").strip():
        raise ValueError("the product has no title")
    sku = "" if row.get("variant_id") or _options(row) else code(row.get("sku"))
    return [stable_id(_title(row), row.get("brand", "").strip().lower(), sku)[:12]]


@dataclass
class _File:
    source: Source
    build: Assembler
    numbers: PriceColumn

    def products(self, key: str, items: list[Item]) -> Iterator[Row]:
        rows = [item.value for item in items]
        if len(rows) == 1 or _are_variants(rows):
            yield from self._product(key, items)
        else:
            # Only titles tell them apart, so these are products that happen to share a code.
            by_title: dict[str, list[Item]] = {}
            for item in items:
                by_title.setdefault(_title(item.value) or _title(rows[0]), []).append(item)
            for position, (title, same) in enumerate(by_title.items()):
                yield from self._product(f"{key}-{stable_id(title)[:4]}" if position else key, same)

    def _product(self, key: str, items: list[Item]) -> Sequence[Row]:
        children = [item for item in items if _parent(item.value)]
        heads = [item for item in items if not _parent(item.value)] if children else []
        # A parent's row describes the product, and is on sale itself only if it has options too.
        offers = [i for i in items if not children or _parent(i.value) or _options(i.value)]
        rows = [item.value for item in (*heads, *offers)]

        def first(field: str) -> str:
            return next((row[field] for row in rows if row.get(field, "").strip()), "")

        def every(*fields: str, separators: str) -> list[str]:
            cells = dict.fromkeys(row[field] for field in fields for row in rows if row.get(field))
            return [entry for cell in cells for entry in split(cell, separators)]

        titles = [row["title"] for row in rows if row.get("title", "").strip()]
        title = first("title") if len(offers) < len(items) else _shared_start(titles)
        make = partial(self._variant, key, title, len(offers) > 1, variant_ids(key))
        return self.build.product(
            self.source,
            items[0].line,
            key,
            title,
            convert_variants(self.source, offers, Cells, make),
            description=first("description"),
            brand=first("brand"),
            categories=every("category", "more_categories", separators="|;"),
            tags=every("tags", separators=",|;，"),
            images=[url for row in rows for url in _images(row.get("image", ""))]
            + every("more_images", separators=","),
            published=any(flag(item.value.get("published", ""), True) for item in heads or offers),
        )

    def _variant(
        self,
        key: str,
        title: str,
        several: bool,
        name_variant: Callable[[Iterable[str]], str],
        row: Cells,
    ) -> Variant:
        options = _options(row)
        if several and not options and (rest := row.get("title", "").removeprefix(title)):
            options = {"option": rest.strip(" -–,/|()")}
        own = identifier(row.get("variant_id") or (row.get("id") if _parent(row) else ""))
        # Options count even for a lone variant, whose id must outlast the arrival of a second.
        marks = list(options.values()) or ([code(row.get("sku"))] if several else [])
        currency = parse_currency(row.get("currency", ""), self.build.options.currency)
        sale = self.numbers.parse("" if row.get("sale_ends") else row.get("sale_price"), currency)
        stock = self.numbers.count(row.get("stock"))
        on_hand = stock is None or stock > 0 or flag(row.get("backorder", ""), False)
        return self.build.variant(
            own or name_variant(filter(None, marks)),
            sale if sale and sale.minor else self.numbers.parse(row.get("price"), currency),
            available=flag(row.get("available", ""), on_hand)
            and (not several or flag(row.get("published", ""), True)),
            stock=stock,
            sku=row.get("sku", ""),
            options=options,
        )


def _are_variants(rows: list[Cells]) -> bool:
    if any(_parent(row) or row.get("variant_id") for row in rows):
        return True
    return len({(code(row.get("sku")), *_options(row).values()) for row in rows}) > 1


def _parent(row: Cells) -> str:
    parent = identifier(row.get("parent"))
    return "" if parent == "0" else parent  # how databases say "none"


def _title(row: Cells) -> str:
    return " ".join(row.get("title", "").lower().split())


def _options(row: Cells) -> Cells:
    own = {name.replace("_", " "): code(row[name]) for name in _OPTIONS if code(row.get(name))}
    return own | parse_options(row["options"]) if row.get("options") else own


def _images(cell: str) -> Sequence[str]:
    """Of JSON objects such as `{"src": ..., "width": 80}`, only the links."""
    if re.match(r"\[?\s*{", cell):
        return re.findall(r'"(https?://[^"]+)"', cell)
    return split(cell, "| ")


def _shared_start(titles: list[str]) -> str:
    """`Tee` for `Tee - Red` and `Tee - Blue`; the first title if they start differently."""
    if len(set(titles)) < 2:
        return "".join(titles[:1])
    shared = takewhile(
        lambda words: len(set(words)) == 1, zip(*map(str.split, titles), strict=False)
    )
    words = [words[0] for words in shared]
    return " ".join(words).rstrip(" -–,/|(") or titles[0]
