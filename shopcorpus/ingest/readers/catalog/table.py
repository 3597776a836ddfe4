"""Any table or JSON records of products, by well-known column names or through `--map`."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, product

import msgspec

from shopcorpus.ingest.columns import Columns
from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers.catalog.listings import read_listings
from shopcorpus.ingest.readers.values import known_fields, unnested, vocabulary
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.row import Row

_COLUMNS = Columns(vocabulary("product-table"), ("title",))
_TELLING = {"id", "price", "description", "category", "brand", "sku", "stock", "variants"}
_VALUES = ("values", "variations", "options")
_ORDERS = Columns({"order": ["order id", "order number", "lineitem name"]}, ("order",))


def _detect(source: Source) -> bool:
    """A title is not enough: pages and orders have them too."""
    return not _TELLING.isdisjoint(known_fields(_COLUMNS, source)) and not _ORDERS.fit(source)


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    return read_listings(sources, lambda source: _rows(source, options), options)


def _rows(source: Source, options: ReadOptions) -> Iterator[Item]:
    names = dict(_COLUMNS.names)
    if "price" in options.mapping and "sale_price" not in options.mapping:
        del names["sale_price"]  # A price that the user named is the price.
    items = Columns(names, _COLUMNS.required).read(source, options.mapping)
    # Inside a product's list of variants, an id and a title are the variant's own.
    own = {"id": "variant_id", "title": "options"}
    return unnested(map(_tidied, items), "variants", "product-table", own)


def _tidied(item: Item) -> Item:
    if item.error:
        return item
    row = item.value
    if re.search("(?i)stock|unlimited", row.get("stock", "")):
        said = row.pop("stock")
        row["available"] = row.get("available") or ("" if "limited" in said.lower() else said)
    elif "stock" not in row and re.fullmatch(r"-?([2-9]|\d\d+)(\.\d+)?", row.get("available", "")):
        row["stock"] = row.pop("available")
    if row.get("on_sale", "yes").lower() in ("", "0", "n", "no", "false"):
        row["sale_price"] = ""
    # Each option with its values, `[{"name": "Size", "values": ["S", "L"]}]`, is not a variant.
    with suppress(msgspec.MsgspecError):
        cell = row.get("variants", "")
        choices = msgspec.json.decode(cell, type=list[dict[str, str | list[str]]]) if cell else []
        lists = {str(c.get("name")): v for c in choices for k, v in c.items() if k in _VALUES}
        if lists and all(isinstance(values, list) for values in lists.values()):
            picks = islice(product(*lists.values()), 10_000)
            row["variants"] = json.dumps(
                [{"options": dict(zip(lists, p, strict=True))} for p in picks]
            )
    return item


READER = Reader(name="table", detect=_detect, read=_read, columns=_COLUMNS)
