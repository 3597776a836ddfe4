"""Storing redacted rows beside those that earlier exports left.

A row whose id is new is stored at once. Any other waits on disk until the input ends, so that all
copies of it are weighed together and a second run over the same files writes nothing.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cache, cached_property
from typing import IO, Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from shopcorpus.ingest.editions import Editions
from shopcorpus.ingest.overlap import combine, is_outdone
from shopcorpus.ingest.renewing import carried
from shopcorpus.schemas.catalog import Document, Product
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.labels import Label, by_subject
from shopcorpus.schemas.row import Reject, Row, ShopRow
from shopcorpus.warehouse import tables
from shopcorpus.warehouse.snapshot import Snapshot
from shopcorpus.warehouse.tables import R
from shopcorpus.warehouse.transaction import Transaction

MISSING_PAGE = "a page of the export is missing"
_REUSED_ID = (
    "another dialogue already has this id; if this export numbers its own, give it a name "
    "with --source"
)


@dataclass
class Unread:
    """What an input held but could not give. `--replace` must not take that for absent."""

    files: set[str]
    texts: list[str] = field(default_factory=list)
    anything: bool = False

    def add(self, reject: Reject) -> None:
        self.anything |= reject.reason.startswith(MISSING_PAGE)
        if reject.text:
            self.texts.append(reject.text)
        else:
            self.files.add(reject.source)

    def may_hold(self, row: Product | Document) -> bool:
        if self.anything or row.source in self.files:
            return True
        names = filter(None, (row.title, row.source_id if isinstance(row, Product) else ""))
        mention = rf"(?<![\w-])(?:{'|'.join(map(re.escape, names))})(?![\w-])"
        return any(re.search(mention, text) for text in self.texts)


class Merger:
    def __init__(
        self,
        transaction: Transaction,
        spool: IO[bytes],
        today: date,
        renew: Callable[[Dialogue], Dialogue],
    ) -> None:
        """`renew` brings a dialogue that an earlier release stored up to today's redaction."""
        self._renew = renew
        self.changes: dict[type[Row], Counter[str]] = defaultdict(Counter)
        """How many input rows were `added`, `updated` or `unchanged`."""
        self.overruled = 0
        """Rows that a later, different row of the same input took the place of."""
        self._transaction, self._spool, self._today = transaction, spool, today
        self._stored = cache(lambda record: _by_id(transaction.base, record, "content_hash"))
        self._times = cache(lambda record: _by_id(transaction.base, record, "updated_at"))
        self._given: dict[type[Row], set[str]] = defaultdict(set)
        self._waiting: dict[type[Row], dict[str, list[int]]] = defaultdict(dict)
        """Where in the spool the copies of an id are."""
        self._documents: list[Document] = []
        self._size = 0
        self._editions: Editions | None = None

    def put(self, row: Row) -> None:
        record = type(row)
        stored, given = self._stored(record).get(row.id), self._given[record]
        if isinstance(row, Reject):
            if not stored:
                self._transaction.put(row)
        elif isinstance(row, Document):
            self._documents.append(row)
        elif row.id in given or (stored and self._differs(row, stored)):
            given.add(row.id)
            self._waiting[record].setdefault(row.id, []).append(self._save(row))
        else:
            given.add(row.id)
            self.changes[record]["unchanged" if stored else self._transaction.put(row)] += 1

    def finish(self) -> Iterator[Reject]:
        """Store what waited. Yields the dialogues that turn out only to reuse an id."""
        for record, waiting in list(self._waiting.items()):
            for old in self._earlier_copies(record, waiting.keys()):
                yield from self._settle(old, [self._load(record, at) for at in waiting[old.id]])
        if self._documents:
            self._editions = Editions(self._transaction.base.rows(Document), self._today)
            for document in list(self._editions.identify(self._documents)):
                self.changes[Document][self._transaction.put(self._editions.add(document))] += 1
                self._given[Document].add(document.id)
            for superseded in self._editions.superseded:
                self._transaction.put(superseded)

    def retire_absent(self, record: type[Row], unread: Unread) -> int:
        """Retire the products or policies that the input lacked, unless it may have had them."""
        given, retired = self._given[record], 0
        self._transaction.replace(record)
        if record is Document and self._editions:
            for document in list(self._editions.current.values()):
                if document.id not in given and not unread.may_hold(document):
                    document = self._editions.retire(document)
                    retired += 1
                self._transaction.put(document)
            return retired
        for product in self._transaction.base.rows(Product):
            if product.id in self._waiting[Product]:
                continue
            if product.id in given or unread.may_hold(product):
                self._transaction.put(product)
            else:
                retired += 1
        return retired

    def _differs(self, row: Row, stored: str) -> bool:
        if isinstance(row, ShopRow) and _is_later(row, self._times(type(row))[row.id]):
            return True
        return stored != row.content_hash()

    def _settle(self, old: Row, copies: list[Row]) -> Iterator[Reject]:
        """Of a shop's record the latest copy counts or, where that is not known, the last read."""
        merged, accepted, newest = old, 0, getattr(old, "updated_at", None)
        for copy in copies:
            result: Row | None = copy
            if isinstance(merged, Dialogue) and isinstance(copy, Dialogue):
                result = combine(merged, copy)
                if result and result.redaction < copy.redaction:  # Some old messages stay.
                    result = combine(self._renew(merged), copy)
            elif isinstance(copy, ShopRow) and copy.updated_at:
                newest = max(newest or copy.updated_at, copy.updated_at)
                result = copy if copy.updated_at == newest else merged
            if result is None:
                text = f"id {getattr(copy, 'source_id', '')}"
                reject = Reject.of("ingest", _REUSED_ID, copy.source, copy.line, text, copy.id)
                self.put(reject)
                yield reject
            else:
                merged, accepted = result, accepted + 1
        if isinstance(old, Dialogue) and isinstance(merged, Dialogue) and is_outdone(old, merged):
            for label in carried(self._labels.get(old.id, ()), old, merged):
                self._transaction.put(label)
        updated = int(merged.content_hash() != old.content_hash())
        # A later time is kept even if nothing else is new, or a copy from in between would win.
        self._transaction.put(merged, anew=_is_later(merged, getattr(old, "updated_at", None)))
        self.changes[type(old)].update(updated=updated, unchanged=accepted - updated)
        if not isinstance(old, Dialogue):
            is_new = old.id not in self._stored(type(old))
            rivals = [old, *copies] if is_new else copies
            self.overruled += sum(row.content_hash() != merged.content_hash() for row in rivals)

    @cached_property
    def _labels(self) -> dict[str, list[Label]]:
        return by_subject(self._transaction.base.rows(Label))

    def _earlier_copies(self, record: type[R], ids: Collection[str]) -> Iterator[R]:
        stored = self._stored(record)
        yield from self._transaction.added(record, [id_ for id_ in ids if id_ not in stored])
        yield from _stored_rows(self._transaction.base, record, [i for i in ids if i in stored])

    def _save(self, row: Row) -> int:
        at = self._size
        self._size += self._spool.write(msgspec.json.encode(row) + b"\n")
        return at

    def _load(self, record: type[R], at: int) -> R:
        self._spool.seek(at)
        return msgspec.json.decode(self._spool.readline(), type=record)


def _is_later(row: Row, than: datetime | None) -> bool:
    time = row.updated_at if isinstance(row, ShopRow) else None
    return time is not None and (than is None or time > than)


def _by_id(snapshot: Snapshot, record: type[Row], column: str) -> dict[str, Any]:
    stored = snapshot.columns(record, [column])
    return dict(zip(stored["id"].to_pylist(), stored[column].to_pylist(), strict=True))


def _stored_rows(snapshot: Snapshot, record: type[R], ids: list[str]) -> Iterator[R]:
    """Only these rows are decoded, and only the files that hold them are read."""
    if not ids:
        return
    places = snapshot.columns(record, ["part"])
    places = places.filter(pc.is_in(places["id"], pa.array(ids)))
    for part in pc.unique(places["part"]).to_pylist():
        wanted = places.filter(pc.equal(places["part"], part))["id"].to_pylist()
        yield from tables.read(record, snapshot.path(record, part), wanted)
