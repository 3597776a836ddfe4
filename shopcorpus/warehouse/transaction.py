"""Writing: new files first, then one manifest that makes them all visible at once."""

import uuid
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from hashlib import blake2b, sha256
from typing import Literal, cast

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from shopcorpus.errors import InputError
from shopcorpus.schemas.corpus import Version
from shopcorpus.schemas.row import Row
from shopcorpus.warehouse import tables
from shopcorpus.warehouse.manifest import CommitLog, File, Manifest, Table, write_durably
from shopcorpus.warehouse.snapshot import Snapshot
from shopcorpus.warehouse.tables import R

Change = Literal["added", "updated", "unchanged"]

_PART_ROWS = 20_000


@dataclass
class _Draft:
    """One table's share of a transaction."""

    stored: dict[str, str]
    """Id to content hash, at the start."""
    given: dict[str, str] = field(default_factory=dict)
    pending: dict[str, Row] = field(default_factory=dict)
    parts: list[File] = field(default_factory=list)
    exclusive: bool = False
    supersedes: bool = False


class Transaction:
    """Rows are keyed by id: an equal row is not stored again, and a changed one supersedes."""

    def __init__(self, base: Snapshot, log: CommitLog, key: bytes | None) -> None:
        self.base = base
        self._log = log
        self._key = blake2b(key, digest_size=8, person=b"fingerprint").hexdigest() if key else ""
        self._drafts: dict[type[Row], _Draft] = {}
        self._version: Version | None = None
        self._check_key(base.manifest)

    def put(self, row: Row) -> Change:
        draft = self._draft(type(row))
        before = draft.given.get(row.id) or draft.stored.get(row.id)
        draft.given[row.id] = after = row.content_hash()
        if before == after:
            return "unchanged"
        draft.pending[row.id] = row
        if len(draft.pending) >= _PART_ROWS:
            self._flush(type(row))
        if before is None:
            return "added"
        draft.supersedes = True
        return "updated"

    def added(self, record: type[R], ids: Collection[str]) -> Iterator[R]:
        """Read back rows that this transaction has added. More may be put meanwhile."""
        draft = self._draft(record)
        paths = [self.base.path(record, file.name) for file in draft.parts]
        written = [id_ for id_ in ids if id_ not in draft.pending]
        yield from [cast(R, draft.pending[id_]) for id_ in ids if id_ in draft.pending]
        for path in paths if written else ():
            yield from tables.read(record, path, written)

    def replace(self, record: type[Row]) -> None:
        """Make the rows put in this transaction the table's only rows."""
        self._draft(record).exclusive = True

    def hashes(self, record: type[Row]) -> list[tuple[str, str]]:
        """The sorted (id, content hash) pairs of the rows put so far."""
        return sorted(self._draft(record).given.items())

    def publish(self, version: Version) -> None:
        self._version = version

    def commit(self) -> None:
        for record in self._drafts:
            self._flush(record)
        while True:
            head = self._log.newest()
            manifest = self._applied_to(head)
            if manifest == head or self._log.append(replace(manifest, number=head.number + 1)):
                return

    def abandon(self) -> None:
        for record, draft in self._drafts.items():
            for file in draft.parts:
                self.base.path(record, file.name).unlink()

    def _check_key(self, head: Manifest) -> None:
        if self._key and head.key and self._key != head.key:
            raise InputError(
                f"{self.base.root} was written with another key, so new stand-ins would not match "
                "the stored ones. Restore the workspace's secret.key, or correct SHOPCORPUS_KEY."
            )

    def _draft(self, record: type[Row]) -> _Draft:
        if record not in self._drafts:
            self._drafts[record] = _Draft(_hashes_by_id(self.base, record))
        return self._drafts[record]

    def _flush(self, record: type[Row]) -> None:
        draft = self._drafts[record]
        if draft.pending:
            name = f"{uuid.uuid4().hex}.parquet"
            hashes = [draft.given[id_] for id_ in draft.pending]
            data = tables.to_arrow(list(draft.pending.values()), hashes, name)
            draft.parts.append(self._write(record, name, data))
            draft.pending.clear()

    def _write(self, record: type[Row], name: str, data: pa.Table) -> File:
        buffer = pa.BufferOutputStream()
        pq.write_table(data, buffer, compression="zstd")
        path = self.base.path(record, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_durably(path, buffer.getvalue())
        return File(name, data.num_rows, sha256(buffer.getvalue()).hexdigest())

    def _applied_to(self, head: Manifest) -> Manifest:
        self._check_key(head)
        merged = dict(head.tables)
        for record, draft in self._drafts.items():
            if (table := self._merge(record, draft, head)).parts:
                merged[tables.TABLES[record]] = table
        if merged != head.tables:
            head = replace(head, key=head.key or self._key, tables=merged)
        return replace(head, versions=self._versions_after(head))

    def _merge(self, record: type[Row], draft: _Draft, head: Manifest) -> Table:
        """The head's table with the draft's parts added and the rows they supersede removed."""
        name = tables.TABLES[record]
        table = head.tables.get(name, Table())
        table = replace(table, parts=(*table.parts, *draft.parts))
        raced = head.tables.get(name) != self.base.manifest.tables.get(name)
        if not (raced or draft.supersedes or draft.exclusive):
            return table

        import polars as pl  # Readers never get here, and it is slow to import.

        both = Snapshot(self.base.root, replace(head, tables={name: table}))
        rows = pl.DataFrame(both.columns(record, ["part", "content_hash"]))
        keep = pl.col("id").is_last_distinct()
        if draft.exclusive:
            keep &= pl.col("id").is_in(list(draft.given))
        if raced:
            # Rows that were skipped as unchanged may since have been changed by the other writer.
            kept = dict(rows.filter(keep).select("id", "content_hash").iter_rows())
            if not draft.given.items() <= kept.items():
                raise InputError(f"Another command changed the same {name}. Run this one again.")
        removed = rows.filter(~keep).select("part", "id").to_arrow().cast(tables.REMOVALS)
        if not removed.num_rows:
            return table
        removal = self._write(record, f"{uuid.uuid4().hex}.removed.parquet", removed)
        return replace(table, removals=(*table.removals, removal))

    def _versions_after(self, head: Manifest) -> tuple[Version, ...]:
        if self._version is None or (head.versions and head.versions[-1].id == self._version.id):
            return head.versions
        version = replace(
            self._version, built_from=self.base.manifest.number, published_in=head.number + 1
        )
        return (*(other for other in head.versions if other.id != version.id), version)


def _hashes_by_id(snapshot: Snapshot, record: type[Row]) -> dict[str, str]:
    stored = snapshot.columns(record, ["content_hash"])
    return dict(zip(stored["id"].to_pylist(), stored["content_hash"].to_pylist(), strict=True))
