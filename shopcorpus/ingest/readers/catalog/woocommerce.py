"""WooCommerce's product CSV: a row per product, and a row per variation that names its parent."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from html import unescape

from shopcorpus.ingest.prices import PriceColumn
from shopcorpus.ingest.reader import Reader, ReadOptions, reject
from shopcorpus.ingest.readers.catalog.assembly import (
    Assembler,
    convert_variants,
    slug,
    variant_ids,
)
from shopcorpus.ingest.readers.grouping import convert_groups
from shopcorpus.ingest.readers.values import (
    Cells,
    cells_of,
    code,
    flag,
    identifier,
    option_name,
    split,
)
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.catalog import Variant
from shopcorpus.schemas.row import Row

_OWN_COLUMNS = {"in stock?", "is featured?", "visibility in catalog", "attribute 1 value(s)"}


def _detect(source: Source) -> bool:
    header = set(source.header())
    return {"type", "name"} <= header and bool(header & {"regular price", *_OWN_COLUMNS})


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    build = Assembler("woocommerce", options)
    for source in sources:
        file = _File(source, build)
        yield from convert_groups(source, source.rows, file.owner, file.product)


class _File:
    def __init__(self, source: Source, build: Assembler) -> None:
        self.source = source
        self.build = build
        prices = cells_of(source.rows, "regular price", "sale price")
        self.numbers = PriceColumn(prices, build.options.decimal)
        rows = (item.value for item in source.rows() if not item.error)
        self.parents = {code(row.get("sku")).lower(): row.get("id") for row in rows if _varies(row)}

    def owner(self, row: Cells) -> list[str]:
        """A variation names its parent as `id:12`, or by SKU."""
        if not _is_variation(row):
            return [_own_id(row) or slug(row["name"])]
        parent = code(row.get("parent"))
        if parent.lower().startswith("id:"):
            return [parent[3:].strip()]
        return [parent and (identifier(self.parents.get(parent.lower())) or parent)]

    def product(self, key: str, items: list[Item]) -> Iterator[Row]:
        heads = [item for item in items if not _is_variation(item.value)]
        if not heads:
            raise ValueError("the variation's parent is not in the file. Export them together")
        line, head, _ = heads[0]
        for item in heads[1:]:
            yield reject(self.source, item.line, f"the row has the id of line {line}", item.value)
        offers = [item for item in items if _is_variation(item.value)] or heads[:1]
        make = partial(self._variant, key, head)
        variants = list(convert_variants(self.source, offers, Cells, make))
        chosen = {name for v in variants if isinstance(v, Variant) for name in v.options}
        texts = (head.get(column, "") for column in ("short description", "description"))
        yield from self.build.product(
            self.source,
            line,
            key,
            head["name"],
            variants,
            description="\n\n".join(map(_unescaped, dict.fromkeys(filter(None, texts)))),
            brand=", ".join(_terms(head.get("brands", ""))),
            categories=_terms(head.get("categories", "")),
            tags=_terms(head.get("tags", "")),
            images=(url for i in (heads[0], *offers) for url in split(i.value.get("images", ""))),
            attributes={name: v for name, v in _attributes(head).items() if name not in chosen},
            published=_is_published(head),
        )

    def _variant(self, key: str, head: Cells, row: Cells) -> Variant:
        options = {}
        if _is_variation(row):
            # An empty value stands for any of the parent's.
            offered = _attributes(head)
            options = {name: v or offered.get(name, "") for name, v in _attributes(row).items()}
        keeper = head if row.get("stock", "").strip().lower() == "parent" else row
        stock = self.numbers.count(keeper.get("stock"))
        if stock is None:
            available = flag(keeper.get("in stock?", ""), True)
        else:
            available = stock > 0 or flag(keeper.get("backorders allowed?", ""), False)
        disabled = _is_variation(row) and _is_published(head) and not _is_published(row)
        sale = "" if row.get("date sale price ends") else row.get("sale price")
        return self.build.variant(
            _own_id(row) or variant_ids(key)(options.values()),
            self.numbers.parse(sale or row.get("regular price"), self.build.options.currency),
            available=available and not disabled and not _varies(row),
            stock=stock,
            sku=row.get("sku", ""),
            options=options,
        )


def _own_id(row: Cells) -> str:
    """A file that was written for import has no ids, and WooCommerce keeps SKUs unique."""
    return identifier(row.get("id")) or identifier(row.get("sku"))


def _varies(row: Cells) -> bool:
    return "variable" in row["type"].lower()


def _is_variation(row: Cells) -> bool:
    return "variation" in row["type"].lower()


def _is_published(row: Cells) -> bool:
    published = identifier(row.get("published"))
    return published != "2" and flag(published, True)  # 2 awaits review


def _attributes(row: Cells) -> Cells:
    return {
        option_name(name): ", ".join(_terms(row.get(f"{column[:-5]} value(s)", "")))
        for column, name in sorted(row.items())
        if name and column.startswith("attribute ") and column.endswith(" name")
    }


def _terms(cell: str) -> tuple[str, ...]:
    return split(unescape(cell))


def _unescaped(description: str) -> str:
    """The export writes a line break as `\\n`, and doubles the backslash of a real one."""
    return re.sub(r"\\(\\?)n", lambda match: "\\n" if match[1] else "\n", description)


READER = Reader(name="woocommerce", detect=_detect, read=_read)
