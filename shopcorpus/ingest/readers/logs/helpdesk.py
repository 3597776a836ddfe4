"""What the help desk readers share: finding records inside pages, and joining them across files."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from shopcorpus.ingest.mentions import addresses_of
from shopcorpus.ingest.reader import Reader, ReadOptions, convert, placed, reject
from shopcorpus.ingest.readers.logs.spelling import identifier
from shopcorpus.ingest.readers.logs.threads import Piece, Post, Threads, dialogue, open_threads
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.conversation import Person
from shopcorpus.schemas.row import Reject, Row

log = logging.getLogger(__name__)

Id = int | str
Json = dict[str, Any]


@dataclass
class Export:
    """All files of one help desk, as far as they have been read."""

    threads: Threads
    source: Source
    file: int = 0
    line: int = 0
    addresses: tuple[str, ...] = ()
    """Those of the record that is being read."""
    users: dict[str, Person] = field(default_factory=dict)
    brands: dict[str, str] = field(default_factory=dict)
    marks: dict[str, str] = field(default_factory=dict)
    """What identifies a ticket other than its id, and that id."""
    strays: dict[str, list[str]] = field(default_factory=dict)
    """Messages that name no ticket: their key, and marks of the ticket that they may belong to."""
    tickets: set[str] = field(default_factory=set)
    complete: set[str] = field(default_factory=set)
    """The tickets whose messages were exported, not just listed."""
    last_pages: set[tuple[object, ...]] = field(default_factory=set)
    open_pages: dict[tuple[object, ...], str] = field(default_factory=dict)

    def add(self, ticket: Id, piece: Piece) -> None:
        piece.source, piece.line, piece.file = self.source.name, self.line, self.file
        piece.addresses = self.addresses
        self.threads.add(str(ticket), piece)

    def ticket(self, ticket: Id, piece: Piece, *, complete: bool) -> None:
        self.add(ticket, piece)
        self.tickets.add(str(ticket))
        if complete:
            self.complete.add(str(ticket))

    def messages(self, ticket: Id, piece: Piece) -> None:
        self.add(ticket, piece)
        self.complete.add(str(ticket))

    def page(self, listing: tuple[object, ...], *, more: bool) -> None:
        """Note a page of a listing, which is named from the general to the particular.

        Files come in any order, so a listing is whole if any of its pages is the last.
        """
        if more:
            self.open_pages[listing] = self.source.name
        else:
            self.last_pages.add(listing)

    def cut_short(self) -> list[str]:
        """The files after which pages are missing."""
        # A last page may be empty, or happen to hold one ticket's records only.
        ended = self.last_pages | {listing[:2] for listing in self.last_pages}
        cut = (n for key, n in self.open_pages.items() if ended.isdisjoint((key, key[:1])))
        return list(dict.fromkeys(cut))


class Shape(NamedTuple):
    """One kind of record in a help desk's payloads."""

    matches: Callable[[Json], object]
    struct: type
    take: Callable[[Any, Export], None]
    telling: Callable[[Json], object] = lambda record: True
    """Whether the record could come from this help desk only."""

    def read(self, record: Json, export: Export) -> Iterator[Reject]:
        export.addresses = addresses_of(record)
        items = [Item(export.line, _without_nulls(record))]
        made = convert(export.source, items, self.struct, lambda it, _: self.take(it, export))
        return filter(None, made)


@dataclass(frozen=True, kw_only=True)
class HelpDesk:
    name: str
    shapes: Sequence[Shape]
    envelopes: Sequence[str]
    """The keys under which its responses hold records."""
    has_more: Callable[[Json], bool | None] = lambda page: None
    """Whether another page follows this one; None if it does not say."""
    finish: Callable[[Piece, Mapping[str, Person]], None] = lambda whole, users: None
    """Settles what only the whole ticket can show."""
    by_time: bool = True

    @property
    def reader(self) -> Reader:
        return Reader(name=self.name, detect=self._detect, read=self._read)

    def _detect(self, source: Source) -> bool:
        found = (pair for value in source.peek() for pair in self._records(value, None))
        if any(shape and shape.telling(record) for shape, record in found):
            return True
        # The last page of a listing is often empty.
        pages = [page for page in source.peek() if isinstance(page, dict)]
        return any(
            self.has_more(page) is False and not [*self._records(page, None)] for page in pages
        )

    def _read(self, sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
        with open_threads() as threads:
            export = Export(threads, sources[0])
            for export.file, export.source in enumerate(sources):
                for line, items in groupby(export.source.records(), attrgetter("line")):
                    export.line = line
                    yield from self._take(items, export)
            _adopt_strays(export)
            self._warn(export)
            for key, whole in threads.joined(by_time=self.by_time):
                self.finish(whole, export.users)
                ids = dict.fromkeys([whole.customer_id, *(post.author for post in whole.posts)])
                whole.people += [export.users[id] for id in ids if id in export.users]
                whole.posts = [post for post in whole.posts if _says_something(post)]
                whole.brand = export.brands.get(whole.brand or "", whole.brand)
                yield dialogue(self.name, key, whole, options)

    def _take(self, items: Iterable[Item], export: Export) -> Iterator[Reject]:
        """All that start on one line."""
        found = ((item, *pair) for item in items for pair in self._records(item.value, export))
        for position, (item, shape, record) in enumerate(found, 1):
            if shape:
                yield from (placed(fault, position) for fault in shape.read(record, export))
            else:
                unknown = f"not a ticket, message or person in {self.name.title()}'s format"
                fault = reject(export.source, item.line, item.error or unknown, record)
                yield placed(fault, position)

    def _records(self, value: Any, export: Export | None) -> Iterator[tuple[Shape | None, Any]]:
        """The records in a response, at whatever depth its envelopes put them."""
        if isinstance(value, list):
            for element in value:
                yield from self._records(element, export)
        elif not isinstance(value, dict):
            yield None, value
        elif shape := next((shape for shape in self.shapes if shape.matches(value)), None):
            yield shape, value
        elif keys := [key for key in self.envelopes if isinstance(value.get(key), dict | list)]:
            if export and (more := self.has_more(value)) is not None:
                export.page(self._listing(keys[0], value[keys[0]]), more=more)
            for key in keys:
                yield from self._records(value[key], export)
        else:
            yield None, value

    def _listing(self, envelope: str, content: Any) -> tuple[object, ...]:
        found = [pair for pair in self._records(content, None) if pair[0]]
        if not found:
            return (envelope,)
        owners = {text_of(r.get("ticket_id") or r.get("conversation_id")) for _, r in found}
        return (envelope, found[0][0], *(filter(None, owners) if len(owners) == 1 else ()))

    def _warn(self, export: Export) -> None:
        if cut := export.cut_short():
            log.warning(
                "%s: the export stops mid-pagination: the pages that follow are missing, so "
                "dialogues may be absent or incomplete. Fetch them and ingest all files together.",
                ", ".join(cut[:5]),
            )
        if export.users and not export.tickets and not export.complete:
            log.warning("These files hold only people. Ingest them together with their tickets.")
        if listed := len(export.tickets - export.complete):
            log.warning(
                "%d %s ticket(s) came without their messages and hold one at most. "
                "Export the messages too, and ingest all files together.",
                listed,
                self.name.title(),
            )


def has(*keys: str) -> Callable[[Json], bool]:
    return lambda record: all(key in record for key in keys)


def dig(value: Any, *path: str) -> Any:
    """The value at a path of keys, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_of(value: object) -> str | None:
    return None if value is None else identifier(str(value)) or None


def _says_something(post: Post) -> bool:
    return bool(post.message.content.strip() or post.message.media)


def _adopt_strays(export: Export) -> None:
    for key, marks in export.strays.items():
        if ticket := next(filter(None, map(export.marks.get, marks)), None):
            export.threads.move(key, ticket)
            export.complete.add(ticket)


def _without_nulls(value: Any) -> Any:
    """Nearly every field of these APIs can be null, which means the same as absent."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
