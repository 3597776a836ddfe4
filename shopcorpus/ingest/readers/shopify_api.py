"""Shopify's Admin API payloads, REST or GraphQL, brought to one shape.

Keys become snake case, connections become lists, global ids become numbers and nulls go. The
lines of a bulk operation are put back under their parents.
"""

import logging
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any

from shopcorpus.ingest.merging import MISSING_PAGE
from shopcorpus.ingest.reader import reject
from shopcorpus.ingest.readers.fields import File
from shopcorpus.ingest.readers.grouping import groups
from shopcorpus.ingest.readers.layouts import Layout
from shopcorpus.ingest.readers.values import split
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.row import Row

log = logging.getLogger(__name__)

_NESTED = (dict, list)
_REST_LIMITS = (50, 250)
"""The default size of a page, and the largest."""
_BULK_LISTS = {
    "ProductVariant": "variants",
    "ProductImage": "images",
    "MediaImage": "media",
    "Collection": "collections",
    "LineItem": "line_items",
}


class ShopifyFile(File):
    """One of some replies, which may be the pages of one list."""

    @classmethod
    def detect(cls, layout: Layout, source: Source) -> bool:
        noun, marks = layout.records, [set(split(mark)) for mark in layout.marks]
        found = (resource for record in source.peek() for resource in _unwrapped(record, noun)[:3])
        return any(
            _type(one).lower() == noun or any(mark <= set(map(_snake, one)) for mark in marks)
            for one in found
            if isinstance(one, dict)
        )

    @cached_property
    def pages(self) -> set[tuple[object, ...]]:
        """For each page that was read, whether it has one before it and one after it."""
        return set()

    def records(self) -> Iterator[Item]:
        if any(isinstance(one, dict) and "__parentId" in one for one in self.source.peek()):
            yield from _bulk(self.source)
            return
        used = {key for c in self.layout.columns.values() for key in re.findall(r"\w+", c.names)}
        for line, value, error in self.source.records():
            page = _page(value, self.layout.records)
            if isinstance(page, list) and page is not value:  # REST says so only in a header.
                self.pages.add((None, len(page) in _REST_LIMITS))
            elif neighbours := _neighbours(page):
                self.pages.add(neighbours)
            for resource in _unwrapped(value, self.layout.records):
                yield Item(line, _plain(_needed(resource, used)), error)

    def convert(self) -> Iterator[Row]:
        """With a reject at the end, unless the list's first and last pages were both there."""
        yield from super().convert()
        if self is self.files[-1]:
            pages = {page for file in self.files for page in file.pages} - {(False, False)}
            for side, name in enumerate(("previous", "next")):
                if pages and all(page[side] for page in pages):
                    log.warning("Of the Shopify replies, the %s page seems to be left out.", name)
                    source = next(file.source for file in self.files[::-1] if file.pages)
                    yield reject(source, None, f"{MISSING_PAGE}, so --replace retires nothing")


def cut_short(resource: dict[str, Any], noun: str, *lists: str) -> str:
    """Which of these lists go on in another page, if any do."""
    cut = " and ".join(name for name in lists if name in resource.get("cut", ()))
    return cut and f"the reply has only one page of the {noun}'s {cut.replace('_', ' ')}"


def _neighbours(connection: Any) -> tuple[object, ...]:
    match connection:
        case {"pageInfo": dict(info)}:
            before, after = (info.get(key) for key in ("hasPreviousPage", "hasNextPage"))
            return None if before is None else bool(before), bool(after)
    return ()


def _needed(resource: Any, used: set[str]) -> Any:
    """The keys that are read, and as `cut` those whose lists go on in another page."""
    if not isinstance(resource, dict):
        return resource
    cut = [_snake(k) for k, v in resource.items() if isinstance(v, dict) and any(_neighbours(v))]
    # REST gives 100 variants at most, and the ids of all.
    match _listed(resource.get("variants")), resource:
        case list(given), {"variant_gids": list(ids)} if len(ids) > len(given):
            cut.append("variants")
        case list(given), {"variantsCount": {"count": int(count)}} if count > len(given):
            cut.append("variants")
    return {k: v for k, v in resource.items() if _snake(k) in used} | {"cut": cut}


def _page(record: Any, noun: str) -> Any:
    """What is inside `data` and `products` or `product`."""
    for key in ("data", f"{noun}s", noun):
        if isinstance(record, dict) and key in record and "id" not in record:
            record = record[key]
    return record


def _unwrapped(record: Any, noun: str) -> list[Any]:
    page = _listed(_page(record, noun))
    return page if isinstance(page, list) else [page]


def _listed(value: Any) -> Any:
    match value:
        case {"nodes": list(nodes)}:
            return nodes
        case {"edges": list(edges)}:
            return [edge.get("node") if isinstance(edge, dict) else edge for edge in edges]
    return value


def _plain(value: Any) -> Any:
    value = _listed(value)
    if isinstance(value, list):
        return [_plain(entry) for entry in value if entry is not None]
    if not isinstance(value, dict):
        return value
    plain = {_snake(k): _plain(v) if isinstance(v, _NESTED) else v for k, v in value.items()}
    if isinstance(own := plain.get("id"), str):
        plain["id"] = re.sub(r"^gid://shopify/\w+/", "", own)
    if plain.get("full_name"):  # A category's path ends in its name.
        plain.pop("name", None)
    # Null says something here: not published, not tracked. A missing key was not asked for.
    for key in ("published_at", "inventory_management"):
        if key in plain:
            plain[key] = bool(plain[key])
    return plain


@lru_cache(maxsize=4096)
def _snake(key: str) -> str:
    return re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", key).lower()


def _type(record: dict[str, Any]) -> str:
    match = re.match(r"gid://shopify/(\w+)/", str(record.get("id")))
    return match[1] if match else ""


def _bulk(source: Source) -> Iterator[Item]:
    """A child's line comes after its parent's, though not always directly."""
    for group in groups(source.records, _bulk_owner):
        if isinstance(group, Item):
            yield group
            continue
        parent, *children = sorted(group.items, key=lambda item: "__parentId" in item.value)
        if "__parentId" in parent.value:
            reason = "the line's parent is not a product or an order in this file"
            yield from (item._replace(error=reason) for item in group.items)
            continue
        for child in children:
            if name := _BULK_LISTS.get(_type(child.value)):
                parent.value.setdefault(name, []).append(child.value)
            else:
                yield child._replace(error="the line's `id` is of no type that is read")
        yield Item(parent.line, _plain(parent.value))


def _bulk_owner(record: Any) -> list[str]:
    if not isinstance(record, dict):
        raise ValueError("the line is not a JSON object")
    return [str(record.get("__parentId") or record.get("id") or "")]
