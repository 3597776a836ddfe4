"""The warehouse as it stood at one commit. Writers never disturb it, and `gc` spares it."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from shopcorpus.errors import InputError
from shopcorpus.schemas.conversation import REDACTION, Dialogue
from shopcorpus.schemas.corpus import Bot, Example, Pair, Recipe, Version
from shopcorpus.schemas.row import Row
from shopcorpus.warehouse import tables
from shopcorpus.warehouse.files import Files, Hold
from shopcorpus.warehouse.manifest import CommitLog, Manifest, Table, data_name
from shopcorpus.warehouse.tables import R

_BATCH_ROWS = 4096


@dataclass(frozen=True)
class Snapshot:
    files: Files
    manifest: Manifest
    hold: Hold = field(default_factory=Hold, compare=False, repr=False)

    def table(self, record: type[Row]) -> Table:
        return self.manifest.tables.get(tables.TABLES[record], Table())

    def path(self, record: type[Row], name: str) -> Path:
        return self.files.path(data_name(tables.TABLES[record], name))

    def newest_version(self) -> Version | None:
        files = list(self.manifest.versions.values())
        return CommitLog(self.files).published(files[-1]).version if files else None

    @cached_property
    def bot(self) -> Bot | None:
        """The one that its examples were built with."""
        found = self.where(Recipe, "id", [Bot.RECIPE])
        return msgspec.json.decode(found[0].value, type=Bot) if found else None

    def redaction(self) -> int:
        """The oldest edition of redaction among its dialogues."""
        editions = self.columns(Dialogue, ["redaction"])["redaction"].fill_null(1)
        return int(pc.min(editions).as_py() or REDACTION)

    def count(self, record: type[Row]) -> int:
        table = self.table(record)
        return sum(file.rows for file in table.parts) - sum(file.rows for file in table.removals)

    def rows(self, record: type[R]) -> Iterator[R]:
        """Stream a table's rows, in the order in which they were written."""
        for name, gone in self._parts(record):
            with self._open(record, name) as file:
                for batch in file.iter_batches(_BATCH_ROWS):
                    yield from self._whole(tables.from_arrow(record, _without(batch, gone)))

    def columns(
        self, record: type[Row], names: Sequence[str], *, but: "Snapshot | None" = None
    ) -> pa.Table:
        """Some columns of a table, `id` first, without the stored rows that `but` has too."""
        wanted = list(dict.fromkeys(["id", *names]))
        theirs = but.gone(record) if but else {}

        def read(part: tuple[str, pa.Array]) -> pa.Table | None:
            name, gone = part
            if name not in theirs:
                return _without(self.part(record, name, wanted), gone)
            if not len(own := theirs[name].filter(pc.invert(pc.is_in(theirs[name], gone)))):
                return None
            rows = self.part(record, name, wanted)
            return rows.filter(pc.is_in(rows["id"], own))

        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            found = [rows for rows in pool.map(read, self._parts(record)) if rows is not None]
        return pa.concat_tables(found or [tables.schema(record).empty_table().select(wanted)])

    def has(self, record: type[Row], id_: str) -> bool:
        return bool(self.columns(record, [])["id"].index(id_).as_py() >= 0)

    def where(self, record: type[R], column: str, values: Sequence[str]) -> list[R]:
        """The rows with one of these values in a column. No other row is decoded."""
        keys = self.columns(record, [column, "part"])
        keys = keys.filter(pc.is_in(keys[column], pa.array(values, pa.string())))
        found: list[R] = []
        for part in pc.unique(keys["part"]).to_pylist():
            ids = keys.filter(pc.equal(keys["part"], part))["id"].to_pylist()
            found += self._whole(tables.read(record, self.path(record, part), ids))
        return found

    def part(self, record: type[Row], name: str, columns: Sequence[str] | None = None) -> pa.Table:
        """One file, with its superseded rows. A column that is newer than the file is null."""
        with self._open(record, name) as file:
            found = file.read(columns, use_threads=False)
        if columns is None:
            return found
        schema = pa.schema(map(tables.schema(record).field, columns))
        for column in (column for column in schema if column.name not in found.column_names):
            found = found.append_column(column, pa.nulls(len(found), column.type))
        return found.select(columns).cast(schema)

    def removed(self, record: type[Row]) -> pa.Table:
        """The (part, id) pairs that no longer count."""
        found = (self.part(record, file.name) for file in self.table(record).removals)
        return pa.concat_tables([tables.REMOVALS.empty_table(), *found])

    def gone(self, record: type[Row]) -> dict[str, pa.Array]:
        """The same ids, for each of its parts."""
        found = {file.name: pa.array([], pa.string()) for file in self.table(record).parts}
        if self.table(record).removals:
            removed = self.removed(record).sort_by("part")
            start, ids = 0, removed["id"].combine_chunks()
            for entry in pc.value_counts(removed["part"]).to_pylist():
                found[entry["values"]] = ids.slice(start, entry["counts"])
                start += entry["counts"]
        return found

    def _whole(self, rows: Iterable[Any]) -> Iterator[Any]:
        """With their bot's prompt and tools, which are stored once."""
        for row in rows:
            bot = self.bot if isinstance(row, Example | Pair) and row.bot else None
            yield bot.put_into(row) if bot else row

    def _parts(self, record: type[Row]) -> Iterator[tuple[str, pa.Array]]:
        gone = self.gone(record)
        parts = self.table(record).parts
        return ((file.name, gone[file.name]) for file in parts if len(gone[file.name]) < file.rows)

    @contextmanager
    def _open(self, record: type[Row], name: str) -> Iterator[pq.ParquetFile]:
        path = self.path(record, name)
        try:
            with pq.ParquetFile(path, page_checksum_verification=True) as file:
                yield file
        except (OSError, pa.ArrowInvalid) as error:
            raise InputError(
                f"{path} is missing or damaged. If a customer was erased meanwhile, run this "
                "again. Otherwise `shopcorpus verify` says what to restore from a backup."
            ) from error


def _without(rows: pa.Table, gone: pa.Array) -> pa.Table:
    return rows.filter(pc.invert(pc.is_in(rows["id"], gone))) if len(gone) else rows
