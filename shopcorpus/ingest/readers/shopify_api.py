"""Shopify's Admin API payloads, REST or GraphQL, brought to one shape.

Keys become snake case, connections become lists, global ids become numbers and nulls go. The
lines of a bulk operation are put back under their parents.
"""

import logging
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from shopcorpus.ingest.merging import MISSING_PAGE
from shopcorpus.ingest.reader import reject
from shopcorpus.ingest.readers.grouping import groups
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.row import Reject

log = logging.getLogger(__name__)

CUT_SHORT = "the reply has only one page of"
_REST_LIMITS = (50, 250)
"""The default size of a page, and the largest."""
_BULK_LISTS = {
    "ProductVariant": "variants",
    "ProductImage": "images",
    "MediaImage": "media",
    "Collection": "collections",
    "LineItem": "line_items",
}


def holds(source: Source, noun: str, key: str, others: set[str]) -> bool:
    """Whether the first products or orders have GraphQL's ids, or `key` and one of `others`."""
    found = (resource for record in source.peek() for resource in _unwrapped(record, noun)[:3])
    return any(
        _type(one).lower() == noun or (key in one and others & set(map(_snake, one)))
        for one in found
        if isinstance(one, dict)
    )


def cut_short(resource: dict[str, Any], *lists: str) -> str:
    """Those of these lists that go on in another page."""
    return " and ".join(name.replace("_", " ") for name in lists if name in resource.get("cut", ()))


class Pages:
    """The products or orders of some replies, which may be the pages of one list."""

    def __init__(self, noun: str) -> None:
        self._noun = noun
        self._seen: dict[tuple[object, object], Source] = {}
        """A file for each kind of page: whether it has one before it, and one after it."""

    def resources(self, source: Source) -> Iterator[Item]:
        if any(isinstance(record, dict) and "__parentId" in record for record in source.peek()):
            yield from _bulk(source)
            return
        for item in source.records():
            if item.error:
                yield item
                continue
            page = _page(item.value, self._noun)
            if isinstance(page, list) and page is not item.value:  # REST says so only in a header.
                self._seen[None, len(page) in _REST_LIMITS] = source
            elif neighbours := _neighbours(page):
                self._seen[neighbours] = source
            for resource in _unwrapped(item.value, self._noun):
                yield Item(item.line, _plain(_with_cuts(resource)))

    def missing(self) -> Iterator[Reject]:
        """A reject, unless the list's first and last pages were both there."""
        pages = {kind: source for kind, source in self._seen.items() if kind != (False, False)}
        for side, name in enumerate(("previous", "next")):
            if pages and all(kind[side] for kind in pages):
                source = list(pages.values())[-1]
                log.warning("%s is a full page, or has a %s page. Is one left out?", source, name)
                yield reject(source, None, f"{MISSING_PAGE}, so --replace retires nothing")


def _neighbours(connection: Any) -> tuple[object, object] | None:
    match connection:
        case {"pageInfo": dict(info)}:
            before, after = (info.get(key) for key in ("hasPreviousPage", "hasNextPage"))
            return None if before is None else bool(before), bool(after)
    return None


def _with_cuts(resource: Any) -> Any:
    if not isinstance(resource, dict):
        return resource
    cut = [_snake(key) for key, value in resource.items() if any(_neighbours(value) or ())]
    # REST gives 100 variants at most, and the ids of all.
    match resource | {"variants": _listed(resource.get("variants"))}:
        case {"variants": list(given), "variant_gids": list(ids)} if len(ids) > len(given):
            cut.append("variants")
        case {"variants": list(given), "variantsCount": {"count": int(count)}} if count > len(
            given
        ):
            cut.append("variants")
    return resource | {"cut": cut}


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
    plain = {_snake(key): _plain(entry) for key, entry in value.items() if entry is not None}
    if isinstance(own := plain.get("id"), str):
        plain["id"] = re.sub(r"^gid://shopify/\w+/", "", own)
    if "full_name" in plain:  # A category's path ends in its name.
        plain.pop("name", None)
    # Null says something here: not published, not tracked. A missing key was not asked for.
    for key in value.keys() & {"published_at", "publishedAt", "inventory_management"}:
        plain[_snake(key)] = bool(value[key])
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
