"""Reads each help desk from its description: finds the records in pages, and joins them."""

import logging
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from itertools import groupby
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from shopcorpus.ingest.reader import Reader, ReadOptions, placed, reject
from shopcorpus.ingest.readers.logs.shapes import Json, Shape, getter
from shopcorpus.ingest.readers.logs.threads import dialogue, open_threads
from shopcorpus.ingest.readers.logs.tickets import Export
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.conversation import Score
from shopcorpus.schemas.row import Reject, Row

log = logging.getLogger(__name__)

_ALLOWED = ("unanswered",)  # A listing holds only openings, and is warned of.
Found = tuple[Shape | None, Any]


class HelpDesk:
    def __init__(self, name: str, description: Json) -> None:
        self.name, self._desk = name, description.pop("desk")
        self._shapes = [
            Shape(key, description) for key in description if "when" in description[key]
        ]
        self.reader = Reader(name=name, detect=self._detect, read=self._read, allowed=_ALLOWED)

    def _detect(self, source: Source) -> bool:
        found = (pair for value in source.peek() for pair in self._records(value, None))
        if any(shape and shape.is_telling(record) for shape, record in found):
            return True
        # The last page of a listing is often empty.
        pages = [page for page in source.peek() if isinstance(page, dict)]
        return any(self._more(page) is False and not [*self._records(page, None)] for page in pages)

    def _more(self, page: Json) -> bool | None:
        is_paged = "paged" in self._desk and getter(self._desk["paged"])(page)
        return bool(getter(self._desk["more"])(page)) if is_paged else None

    def _read(self, sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
        with open_threads() as threads:
            export = Export(threads, sources[0], options.agent_roles)
            for file, source in enumerate(sources):
                for line, items in groupby(source.records(), attrgetter("line")):
                    export.source, export.file, export.line = source, file, line
                    yield from self._take(items, export)
            export.adopt_strays()
            for key, whole in threads.joined(by_time=self._desk.get("by_time", True)):
                try:
                    export.settle(key, whole)
                except ValueError as fault:
                    yield Reject.of("ingest", str(fault), whole.source, whole.line, f"id {key}")
                    continue
                made = dialogue(self.name, key, whole, options)
                yield replace(made, scores=(self._score(whole.rating),)) if whole.rating else made
            for doubt in export.doubts(self.name.title()):
                log.warning("%s and ingest all files together.", doubt)

    def _score(self, rating: str) -> Score:
        good, bad = (re.fullmatch(self._desk[end], rating.lower()) for end in ("good", "bad"))
        return Score("rating", rating, True if good else False if bad else None)

    def _take(self, items: Iterable[Item], export: Export) -> Iterator[Reject]:
        """All that start on one line."""
        unknown = f"not a ticket, message or person in {self.name.title()}'s format"
        found = ((item, *pair) for item in items for pair in self._records(item.value, export))
        for position, (item, shape, record) in enumerate(found, 1):
            try:
                if not shape:
                    raise ValueError(item.error or unknown)
                export.take(shape, record)
            except (ValueError, ArithmeticError) as fault:
                reason = str(fault).replace("`$.", "`")
                yield placed(reject(export.source, item.line, reason, record), position)

    def _records(self, value: Any, export: Export | None) -> Iterator[Found]:
        """The records in a response, at whatever depth its envelopes put them."""
        if isinstance(value, list):
            for element in value:
                yield from self._records(element, export)
        elif not isinstance(value, dict):
            yield None, value
        elif shape := next((shape for shape in self._shapes if shape.matches(value)), None):
            yield shape, value
        elif keys := [k for k in self._desk["envelopes"] if isinstance(value.get(k), dict | list)]:
            found = [pair for key in keys for pair in self._records(value[key], export)]
            if export and (more := self._more(value)) is not None:
                export.page(_listing(keys[0], found), more, export.source.name)
            yield from found
        else:
            yield None, value


def _listing(envelope: str, found: list[Found]) -> tuple[object, ...]:
    """What a page is of, with the ticket if it holds only one's messages."""
    if not (known := [pair for pair in found if pair[0]]):
        return (envelope,)
    owners = {str(r.get("ticket_id") or r.get("conversation_id") or "") for _, r in known}
    return (envelope, known[0][0], *(filter(None, owners) if len(owners) == 1 else ()))


READERS = [
    HelpDesk(file.name.removesuffix(".toml"), tomllib.loads(file.read_text("utf-8"))).reader
    for file in sorted(files(__package__).joinpath("desks").iterdir(), key=attrgetter("name"))
]
