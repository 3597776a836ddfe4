"""ECom-Bench's Chinese shop: JSON objects nested by platform, shop, customer and order."""

from collections.abc import Iterator
from typing import Any

from shopcorpus.ingest.source import Item, Source

PRODUCT, ORDER, PARCEL = "商品名称", "订单商品列表", "物流单号"
"""A key that only this kind of record has."""

_DEPTHS = {PRODUCT: 3, ORDER: 4, PARCEL: 4}


def holds(source: Source, kind: str) -> bool:
    leaves = (leaf for record in source.peek() for _, leaf in _leaves(record, _DEPTHS[kind]))
    return any(isinstance(leaf, dict) and kind in leaf for leaf in leaves)


def entries(source: Source, kind: str) -> Iterator[Item]:
    """Each record, with the key that it is filed under as `key`."""
    position = 0
    for item in source.records():
        if item.error:
            yield item
            continue
        for key, leaf in _leaves(item.value, _DEPTHS[kind]):
            position += 1
            yield Item(position, leaf | {"key": key} if isinstance(leaf, dict) else leaf)


def _leaves(value: Any, depth: int, key: str = "") -> Iterator[tuple[str, Any]]:
    if depth == 0 or not isinstance(value, dict):
        yield key, value
    else:
        for inner_key, inner in value.items():
            yield from _leaves(inner, depth - 1, inner_key)
