"""A row of a shop's export under our names, and the numbers and dates of the file around it."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, ClassVar, Self, TypeVar

from shopcorpus.ingest.dates import parse_time
from shopcorpus.ingest.prices import PriceColumn
from shopcorpus.ingest.reader import ReadOptions, reject
from shopcorpus.ingest.readers.grouping import Keys, convert_each, convert_groups
from shopcorpus.ingest.readers.layouts import Layout
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.row import Reject, Row

Read = Callable[[], Iterable[Item]]
F = TypeVar("F", bound="Fields")

_LANGUAGE_SAMPLE = 200


class Fields(dict[str, Any]):
    """The cells as exported, with our fields as attributes. A field that is `()` holds a list."""

    source: Source
    line: int
    updated_at = ""

    @classmethod
    def of(cls, source: Source, line: int, cells: object) -> Self:
        if not isinstance(cells, dict):
            raise ValueError("the record is not a JSON object")
        row = cls(cells)
        row.source, row.line = source, line
        return row

    @classmethod
    def wrap(cls, source: Source, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            try:
                yield item if item.error else Item(item.line, cls.of(source, item.line, item.value))
            except ValueError as fault:
                yield item._replace(error=str(fault))

    @classmethod
    def table(cls, layout: Layout, source: Source) -> Read:
        shape = layout.bind(cls, source.header())
        return lambda: shape.wrap(source, layout.rows_of(source))

    def inner(self, records: Iterable[object]) -> list[Self]:
        """The records inside this one, such as an order's lines."""
        return [self.of(self.source, self.line, record) for record in records]

    def reject(self, reason: str) -> Reject:
        return reject(self.source, self.line, reason, self)


class Plain(Fields):
    """A row whose cells have our names already."""

    def __init__(self, cells: dict[str, str]) -> None:
        super().__init__(cells)
        vars(self).update(cells)


class File:
    """Settles what one cell leaves open, such as `1.299`, `01/02/26` or `¥`, by the others."""

    AMOUNTS: ClassVar[Sequence[str]]

    def __init__(self, layout: Layout, source: Source, read: Read, options: ReadOptions) -> None:
        def cells(*fields: str) -> Iterator[str]:
            return (getattr(row, field, "") or "" for row in self.rows() for field in fields)

        self.layout, self.source, self.read, self.options = layout, source, read, options
        self.numbers = PriceColumn(
            lambda: cells(*self.AMOUNTS),
            options.decimal,
            lambda: islice(cells("title", "description"), _LANGUAGE_SAMPLE),
        )

    @classmethod
    def of_json(
        cls,
        layout: Layout,
        shape: type[Fields],
        source: Source,
        records: Callable[[Source], Iterable[Item]],
        options: ReadOptions,
    ) -> Self:
        bound, exact = layout.bind(shape), replace(options, decimal=".")
        return cls(layout, source, lambda: bound.wrap(source, records(source)), exact)

    def rows(self) -> Iterator[Any]:
        return (item.value for item in self.read() if not item.error)

    def each(self, make: Callable[[Self, Any], Iterable[Row]]) -> Iterator[Row]:
        return convert_each(self.source, self.read(), object, lambda row, _: make(self, row))

    def groups(self, keys: Keys, make: Callable[[str, list[Any]], Iterable[Row]]) -> Iterator[Row]:
        return convert_groups(
            self.source, self.read, keys, lambda key, items: make(key, [i.value for i in items])
        )

    def time(self, cell: str) -> datetime | None:
        order = self.options.date_order or (
            lambda: self.source.date_order() or self.layout.date_order
        )
        time = parse_time(cell, order) if cell else None
        return time and time - timedelta(hours=self.layout.utc_offset)

    def updated_at(self, *cells: str) -> datetime | None:
        """It only tells copies apart, so one that cannot be read does not cost the record."""
        try:
            return max(filter(None, map(self.time, set(cells))), default=None)
        except ValueError:
            return None

    def latest(self, rows: list[F], key: Callable[[F], Hashable]) -> tuple[list[F], list[Reject]]:
        """The rows, without those of which the file has a later copy; and rejects for those."""
        if len(rows) < 2 or len({row.updated_at for row in rows}) < 2:
            return rows, []
        dated = [(time, row) for row in rows if (time := self.updated_at(row.updated_at))]
        last = {key(row): time for time, row in sorted(dated, key=lambda pair: pair[0])}
        old = {id(row): row for time, row in dated if time < last[key(row)]}
        rejects = [row.reject("the file has a later copy of the row") for row in old.values()]
        return [row for row in rows if id(row) not in old], rejects
