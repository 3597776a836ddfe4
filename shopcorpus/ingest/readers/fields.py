"""A row of a shop's export under our names, and the numbers and dates of the file around it."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial
from itertools import chain, islice
from typing import Any, ClassVar, Self, TypeVar, cast

from msgspec import MsgspecError

from shopcorpus.ingest.dates import parse_time
from shopcorpus.ingest.prices import PriceColumn
from shopcorpus.ingest.reader import Reader, ReadOptions, convert, reject
from shopcorpus.ingest.readers.grouping import Group, groups
from shopcorpus.ingest.readers.layouts import Layout
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.row import Reject, Row

Records = Callable[[Source], Iterable[Item]]
F = TypeVar("F", bound="Fields")

_LANGUAGE_SAMPLE = 200
_NO_OBJECT = "the record is not a JSON object"


class Fields(dict[str, Any]):
    """The cells as exported, with our fields as attributes. A field that is `()` holds a list."""

    source: Source
    line: int
    is_plain = False
    """Whether the cells have our names already."""
    updated_at = ""

    @classmethod
    def of(cls, source: Source, line: int, cells: object) -> Self:
        if not isinstance(cells, dict):
            raise ValueError(_NO_OBJECT)
        row = cls(cells)
        row.source, row.line = source, line
        if row.is_plain:
            vars(row).update(cells)
        return row

    def inner(self, records: Iterable[object]) -> list[Self]:
        """The records inside this one, such as an order's lines."""
        return [self.of(self.source, self.line, record) for record in records]

    def reject(self, reason: str) -> Reject:
        return reject(self.source, self.line, reason, self)


class File:
    """One file of a format. What a cell leaves open, as `1.299` or `¥` does, the others settle."""

    ROW: ClassVar[type[Fields]]
    AMOUNTS: ClassVar[Sequence[str]]
    files: list[Self]
    """Those of this format that are ingested together."""
    record: Callable[..., Iterable[Row]]
    owners: Callable[..., Iterable[str]]
    group: Callable[..., Iterable[Row]]

    def __init__(
        self, layout: Layout, source: Source, options: ReadOptions, records: Records | None = None
    ) -> None:
        self.layout, self.source, self.options = layout, source, options
        self.files = [cast(Self, self)]
        self._records = records or layout.records_of
        self._row = layout.bind(self.ROW, source.header() or None)
        self.numbers = PriceColumn(
            lambda: self._cells(*self.AMOUNTS),
            "." if layout.records else options.decimal,
            lambda: islice(self._cells("title", "description"), _LANGUAGE_SAMPLE),
        )

    @classmethod
    def reader(cls, layout: Layout) -> Reader:
        detect, read = partial(cls.detect, layout), partial(cls.read_all, layout)
        return Reader(name=layout.name, detect=detect, read=read, allowed=layout.allowed)

    @classmethod
    def detect(cls, layout: Layout, source: Source) -> bool:
        return layout.detect(source)

    @classmethod
    def read_all(
        cls, layout: Layout, sources: Iterable[Source], options: ReadOptions, *records: Records
    ) -> Iterator[Row]:
        files = [cls(layout, source, options, *records) for source in sources]
        for file in files:
            file.files = files
        return chain.from_iterable(file.convert() for file in files)

    def convert(self) -> Iterator[Row]:
        """`record(row)` for JSON. For a table, `group(key, rows)` for each of the `owners`."""
        if not self.layout.records:
            yield from chain.from_iterable(map(self._grouped, groups(self.read, self.owners)))
            return
        for made in convert(self.source, self.read(), object, lambda r, _: list(self.record(r))):
            yield from [made] if isinstance(made, Reject) else made

    def _grouped(self, group: Group | Item) -> list[Row]:
        """If the group cannot be read, each of its rows is rejected."""
        if isinstance(group, Item):
            return [reject(self.source, group.line, group.error, group.value)]
        try:
            return list(self.group(group.key, [item.value for item in group.items]))
        except (MsgspecError, ValueError, ArithmeticError) as fault:
            return [item.value.reject(str(fault)) for item in group.items]

    def records(self) -> Iterable[Item]:
        return self._records(self.source)

    def read(self) -> Iterator[Item]:
        for line, value, error in self.records():
            if error or not isinstance(value, dict):
                yield Item(line, value, error or _NO_OBJECT)
            else:
                yield Item(line, self._row.of(self.source, line, value))

    def rows(self) -> Iterator[Any]:
        return (item.value for item in self.read() if not item.error)

    def _cells(self, *fields: str) -> Iterator[str]:
        return (getattr(row, field, "") or "" for row in self.rows() for field in fields)

    def time(self, cell: str) -> datetime | None:
        given, usual = self.options.date_order, self.layout.date_order
        time = parse_time(cell, given or (lambda: self.source.date_order() or usual))
        return time and time - timedelta(hours=self.layout.utc_offset)

    def updated_at(self, *cells: str) -> datetime | None:
        """It only tells copies apart, so one that cannot be read does not cost the record."""
        try:
            return max(filter(None, map(self.time, set(cells) - {""})), default=None)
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
