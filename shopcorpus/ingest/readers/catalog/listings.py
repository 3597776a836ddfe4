"""Products from flat listings: one row for each thing on sale, as in a feed or a plain table."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import takewhile

from shopcorpus.ingest.reader import ReadOptions
from shopcorpus.ingest.readers.catalog.assembly import CatalogFile, Listing, variant_ids
from shopcorpus.ingest.readers.fields import Records
from shopcorpus.ingest.readers.layouts import Layout
from shopcorpus.ingest.readers.values import Cells, code, flag, identifier, parse_options, split
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.catalog import Variant
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.row import Row

_OPTIONS = ("color", "size", "material", "pattern", "style", "gender", "age_group")


def read_listings(
    sources: Sequence[Source], records: Records, options: ReadOptions, platform: str = "table"
) -> Iterator[Row]:
    """`records` gives rows keyed as the product table in vocabulary.toml is."""
    return _File.read_all(Layout(platform), sources, options, records)


class _File(CatalogFile):
    def owners(self, row: Listing) -> list[str]:
        """With no id, one is made from what names the product, so a new price only updates it."""
        if own := _parent(row) or identifier(row.id):
            return [own]
        if not row.title.strip():
            raise ValueError("the product has no title")
        sku = "" if row.variant_id or _options(row) else code(row.sku)
        return [stable_id(_title(row), row.brand.strip().lower(), sku)[:12]]

    def group(self, key: str, rows: list[Listing]) -> Iterator[Row]:
        rows, outdated = self.latest(rows, lambda r: (r.id, r.variant_id, r.sku, str(_options(r))))
        yield from outdated
        if len(rows) == 1 or _are_variants(rows):
            yield from self._product(key, rows)
        else:
            # Only titles tell them apart, so these are products that happen to share a code.
            by_title: dict[str, list[Listing]] = {}
            for row in rows:
                by_title.setdefault(_title(row) or _title(rows[0]), []).append(row)
            for position, (title, same) in enumerate(by_title.items()):
                yield from self._product(f"{key}-{stable_id(title)[:4]}" if position else key, same)

    def _product(self, key: str, given: list[Listing]) -> Iterator[Row]:
        children = [row for row in given if _parent(row)]
        heads = [row for row in given if not _parent(row)] if children else []
        # A parent's row describes the product, and is on sale itself only if it has options too.
        offers = [r for r in given if not children or _parent(r) or _options(r)]
        rows = [*heads, *offers]

        def first(field: str) -> str:
            return next((row[field] for row in rows if row.get(field, "").strip()), "")

        def every(*fields: str, separators: str) -> tuple[str, ...]:
            cells = dict.fromkeys(row[field] for field in fields for row in rows if row.get(field))
            return tuple(entry for cell in cells for entry in _names(cell, separators))

        titles = [row.title for row in rows if row.title.strip()]
        head = Listing.of(given[0].source, given[0].line, {})
        head.title = first("title") if len(offers) < len(given) else _shared_start(titles)
        head.description, head.brand = first("description"), ", ".join(_names(first("brand"), "\n"))
        head.categories = every("category", "more_categories", separators="|;")
        head.tags = every("tags", separators=",|;，")
        head.images = tuple(url for row in rows for url in _images(row.get("image", "")))
        head.images += every("more_images", separators=",")
        head.published = str(any(flag(row.published, True) for row in heads or offers))
        for row in children if heads else ():
            row.price, row.currency = row.price or heads[0].price, row.currency or heads[0].currency
        make = partial(self._variant, head.title, len(offers) > 1, variant_ids(key))
        return self.product(key, head, offers, make)

    def _variant(
        self, title: str, several: bool, name: Callable[[Iterable[str]], str], row: Listing
    ) -> Variant:
        options = _options(row)
        if several and not options and (rest := row.title.removeprefix(title)):
            options = {"option": rest.strip(" -–,/|()")}
        own = identifier(row.variant_id or (row.id if _parent(row) else ""))
        # Options count even for a lone variant, whose id must outlast the arrival of a second.
        marks = list(options.values()) or ([code(row.sku)] if several else [])
        row.enabled = row.published if several else ""
        if not re.search("[1-9１-９]", row.sale_price):  # A sale price of nought means none.
            row.sale_price = ""
        return self.variant(row, own or name(marks), options)


def _are_variants(rows: Sequence[Cells]) -> bool:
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


def _names(cell: str, separators: str) -> Sequence[str]:
    """Of JSON objects such as `{"id": 3, "name": "Tea"}`, only the names."""
    if not re.match(r'\[?\s*{\s*"', cell):
        return split(cell, separators)
    return list(map(json.loads, re.findall(r'"(?:name|title)": ?("(?:[^"\\]|\\.)*")', cell)))


def _images(cell: str) -> Sequence[str]:
    """Of JSON objects such as `{"src": ..., "width": 80}`, only the links."""
    if re.match(r"\[?\s*{", cell):
        return re.findall(r'"(https?://[^"]+)"', cell)
    return split(cell, "| ")


def _shared_start(titles: list[str]) -> str:
    """`Tee` for `Tee - Red` and `Tee - Blue`; the first title if they start differently."""
    if len(set(titles)) < 2:
        return "".join(titles[:1])
    columns = zip(*map(str.split, titles), strict=False)
    words = [same[0] for same in takewhile(lambda column: len(set(column)) == 1, columns)]
    return " ".join(words).rstrip(" -–,/|(") or titles[0]
