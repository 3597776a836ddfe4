"""tau2-bench's retail `db.json`: one object that holds `products`, `users` and `orders` by id."""

from collections.abc import Iterator
from itertools import starmap

from shopcorpus.ingest.source import Item, Source


def detect(source: Source) -> bool:
    return any(map(_is_database, source.peek()))


def entries(source: Source, table: str) -> Iterator[Item]:
    for item in source.records():
        if _is_database(item.value):
            yield from starmap(Item, enumerate(item.value[table].values(), 1))
        else:
            yield item._replace(error=item.error or "the record is not a tau2 database")


def _is_database(value: object) -> bool:
    tables = ("products", "users", "orders")
    return isinstance(value, dict) and all(isinstance(value.get(name), dict) for name in tables)
