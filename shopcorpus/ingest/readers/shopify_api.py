"""Shopify's Admin API payloads, REST or GraphQL, brought to one shape.

Keys become snake case, connections become lists, global ids become numbers and nulls go. The
lines of a bulk operation are put back under their parents.
"""

import logging
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from msgspec import Struct

from shopcorpus.ingest.readers.grouping import groups
from shopcorpus.ingest.source import Item, Source

log = logging.getLogger(__name__)

_BULK_LISTS = {
    "ProductVariant": "variants",
    "ProductImage": "images",
    "MediaImage": "media",
    "Collection": "collections",
    "LineItem": "line_items",
}


class Money(Struct):
    amount: str | float
    currency_code: str = ""


def first_resources(source: Source, noun: str) -> list[dict[str, Any]]:
    """The first few products or orders, for telling whether this is Shopify's."""
    found = (resource for record in source.peek() for resource in _unwrapped(record, noun)[:3])
    return [_plain(resource) for resource in found if isinstance(resource, dict)]


def is_graphql(source: Source, noun: str) -> bool:
    found = (resource for record in source.peek() for resource in _unwrapped(record, noun)[:1])
    return any(isinstance(one, dict) and _type(one).lower() == noun for one in found)


def resources(source: Source, noun: str) -> Iterator[Item]:
    """Each `product` or `order` in the file."""
    if any(isinstance(record, dict) and "__parentId" in record for record in source.peek()):
        yield from _bulk(source)
        return
    more = False
    for item in source.records():
        if item.error:
            yield item
            continue
        more = _has_next_page(item.value, noun)
        for resource in _unwrapped(item.value, noun):
            yield Item(item.line, _plain(resource))
    if more:
        log.warning("%s ends on a page that has a next page: is the export complete?", source)


def _page(record: Any, noun: str) -> Any:
    """What is inside `data` and `products` or `product`."""
    for key in ("data", f"{noun}s", noun):
        if isinstance(record, dict) and key in record and "id" not in record:
            record = record[key]
    return record


def _unwrapped(record: Any, noun: str) -> list[Any]:
    page = _listed(_page(record, noun))
    return page if isinstance(page, list) else [page]


def _has_next_page(record: Any, noun: str) -> bool:
    match _page(record, noun):
        case {"pageInfo": {"hasNextPage": True}}:
            return True
    return False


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
    plain = {_snake(key): _plain(entry) for key, entry in value.items() if entry is not None}
    for key in plain.keys() & {"id", "product_id", "variant_id", "sku"}:
        text = f"{plain[key]:.0f}" if isinstance(plain[key], float) else str(plain[key])
        plain[key] = re.sub(r"^gid://shopify/\w+/", "", text)
    # Null says something here: not published, not tracked. A missing key was not asked for.
    for key in value.keys() & {"published_at", "publishedAt", "inventory_management"}:
        plain.setdefault(_snake(key), "")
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
