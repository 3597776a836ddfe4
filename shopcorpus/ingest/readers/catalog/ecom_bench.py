"""ECom-Bench's `products.json`. Its notes on gifts, fitting and repairs become attributes."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from shopcorpus.ingest.prices import parse_price
from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers.catalog.assembly import Assembler
from shopcorpus.ingest.readers.ecom_bench import CURRENCY, PRODUCT, entries, holds
from shopcorpus.ingest.readers.grouping import convert_each
from shopcorpus.ingest.readers.values import code, flag
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.row import Row


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    build = Assembler("ecom-bench", options)
    for source in sources:
        make = partial(_product, build, source)
        yield from convert_each(source, entries(source, PRODUCT), dict[str, Any], make)


def _product(build: Assembler, source: Source, record: dict[str, Any], line: int) -> Sequence[Row]:
    rest = dict(record)
    key, own_id, title, status, description = (
        code(rest.pop(name, None)) for name in ("key", "商品ID", PRODUCT, "商品状态", "商品描述")
    )
    price = parse_price(rest.pop("商品价格", None), CURRENCY)
    listed = flag(status, True)
    return build.product(
        source,
        line,
        own_id or key,
        title,
        [build.variant(own_id or key, price, available=listed)],
        description=description,
        attributes={name: _as_text(value) for name, value in rest.items()},
        published=listed,
    )


def _as_text(value: object) -> str:
    if isinstance(value, list):
        return "\n".join(map(_as_text, value))
    return "：".join(map(_as_text, value.values())) if isinstance(value, dict) else code(value)


READER = Reader(name="ecom-bench", detect=partial(holds, kind=PRODUCT), read=_read)
