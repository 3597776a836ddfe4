"""Taking rows and files out of the warehouse, for `gc` and `erase`. Both run alone."""

from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from shopcorpus.schemas.row import Row
from shopcorpus.warehouse.manifest import (
    COMMITS,
    VERSIONS,
    File,
    Manifest,
    Published,
    Table,
    Tables,
    commit_name,
    data_files,
    data_name,
    decode_published,
    version_name,
)
from shopcorpus.warehouse.snapshot import Snapshot
from shopcorpus.warehouse.store import Warehouse
from shopcorpus.warehouse.tables import TABLES
from shopcorpus.warehouse.transaction import new_part_name, write_rows

Places = Mapping[type[Row], Mapping[str, Collection[str]]]
"""Ids of rows, by record and then by the part that holds them."""


class History:
    """The head and every version: all that can still be asked for."""

    def __init__(self, warehouse: Warehouse, without: Collection[str] = ()) -> None:
        """`without` are the ids of versions to give up."""
        self._log = warehouse.log
        head = self._log.newest()
        now = datetime.now(UTC)
        self.manifest = replace(
            head,
            versions={id_: file for id_, file in head.versions.items() if id_ not in without},
            collected=head.collected | dict.fromkeys(without, now),
        )
        self.published = {id_: self._log.published(f) for id_, f in self.manifest.versions.items()}
        self.head = self.snapshot(head.tables)
        self.versions = {id_: self.snapshot(p.tables) for id_, p in self.published.items()}
        self.snapshots = [self.head, *self.versions.values()]

    def snapshot(self, tables: Tables) -> Snapshot:
        return Snapshot(self._log.files, replace(self.manifest, tables=tables))

    def parts(self, record: type[Row]) -> list[File]:
        return list({f.name: f for s in self.snapshots for f in s.table(record).parts}.values())

    def superseded(self, record: type[Row], share: float = 0) -> dict[str, set[str]]:
        """The rows that nothing needs any more, by part, where they are over this share of it."""
        gone: dict[str, set[str]] = {}
        for snapshot in self.snapshots:
            for part, ids in snapshot.gone(record).items():
                if part not in gone or gone[part]:
                    own = set(ids.to_pylist())
                    gone[part] = gone.get(part, own) & own
        sizes = {file.name: file.rows for file in self.parts(record)}
        return {part: ids for part, ids in gone.items() if len(ids) > share * sizes[part]}

    def rewritten(self, doomed: Places) -> tuple[Tables, dict[str, Published]]:
        """The head's tables and each version without these rows, in new files where they were."""
        files, head = self._log.files, self.head

        @cache
        def part(record: type[Row], file: File) -> File | None:
            if not (ids := doomed.get(record, {}).get(file.name)):
                return file
            self._log.checked(data_name(TABLES[record], file.name), file)  # Or damage would pass.
            rows, name = head.part(record, file.name), new_part_name()
            rows = rows.filter(pc.invert(pc.is_in(rows["id"], pa.array(ids, pa.string()))))
            rows = rows.drop_columns("part").append_column("part", pa.repeat(name, len(rows)))
            return write_rows(files, record, rows, name) if len(rows) else None

        @cache
        def removal(record: type[Row], file: File) -> File | None:
            rows, touched = head.part(record, file.name), doomed.get(record, {})
            if not (names := touched.keys() & set(pc.unique(rows["part"]).to_pylist())):
                return file
            pieces = [rows.filter(pc.invert(pc.is_in(rows["part"], pa.array(names))))]
            for old in (old for old in self.parts(record) if old.name in names):
                if new := part(record, old):
                    ids = rows.filter(pc.equal(rows["part"], old.name))["id"]
                    ids = ids.filter(
                        pc.invert(pc.is_in(ids, pa.array(touched[old.name], ids.type)))
                    )
                    pieces.append(pa.table({"part": pa.repeat(new.name, len(ids)), "id": ids}))
            kept = pa.concat_tables(pieces)
            return write_rows(files, record, kept) if len(kept) else None

        def tables(snapshot: Snapshot) -> Tables:
            found = dict(snapshot.manifest.tables)
            for record in (
                record for record in doomed if doomed[record] and TABLES[record] in found
            ):
                old = snapshot.table(record)
                parts = tuple(filter(None, (part(record, file) for file in old.parts)))
                removals = tuple(filter(None, (removal(record, file) for file in old.removals)))
                found[TABLES[record]] = Table(parts, removals)
            return {name: table for name, table in found.items() if table.parts}

        versions = {
            id_: replace(self.published[id_], tables=tables(snapshot))
            for id_, snapshot in self.versions.items()
        }
        return tables(head), versions

    def commit(self, manifest: Manifest, versions: Mapping[str, Published]) -> None:
        changed = {i: self._log.publish(p) for i, p in versions.items() if p != self.published[i]}
        self._log.update(lambda _: replace(manifest, versions=manifest.versions | changed))


def being_read(warehouse: Warehouse) -> set[str]:
    """The versions that a running program has open."""
    found = set()
    for id_, file in warehouse.log.newest().versions.items():
        with warehouse.log.files.unless_held(version_name(file)) as is_free:
            if not is_free:
                found.add(id_)
    return found


def sweep(
    warehouse: Warehouse, history: History, *, preview: bool = False, spare_readers: bool = True
) -> dict[str, int]:
    """Delete every file that this history does not name, and give the size of each."""
    files, manifest = warehouse.log.files, history.manifest
    needed = {commit_name(manifest.number), *map(version_name, manifest.versions.values())}
    needed.update(name for s in history.snapshots for name in data_files(s.manifest.tables))
    sizes = {}

    def delete(name: str) -> None:
        sizes[name] = files.size(name)
        if not preview:
            files.delete(name)

    # Manifests go before the files that they name, so that a crash leaves none that dangles.
    for name in (*files.names(COMMITS), *files.names(VERSIONS)):
        if name != commit_name(manifest.number):
            with files.unless_held(name) as is_free:
                if spare_readers and not is_free:
                    needed.update(_named_by(warehouse, name))
                elif name not in needed:
                    delete(name)
    for name in (name for folder in files.names("data") for name in files.names(folder)):
        if name not in needed:
            delete(name)
    return sizes


def _named_by(warehouse: Warehouse, name: str) -> Iterable[str]:
    if name.startswith(VERSIONS):
        return data_files(decode_published(warehouse.log.files.read(name)).tables)
    manifest = warehouse.log.read(int(name.removeprefix(f"{COMMITS}/").removesuffix(".json")))
    return [*data_files(manifest.tables), *map(version_name, manifest.versions.values())]
