"""The warehouse as it stood at one commit. Writers never disturb it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from shopcorpus.errors import InputError
from shopcorpus.schemas.row import Row
from shopcorpus.warehouse import tables
from shopcorpus.warehouse.manifest import File, Manifest, Table
from shopcorpus.warehouse.tables import R

_BATCH_ROWS = 4096


@dataclass(frozen=True)
class Snapshot:
    root: Path
    manifest: Manifest

    def table(self, record: type[Row]) -> Table:
        return self.manifest.tables.get(tables.TABLES[record], Table())

    def path(self, record: type[Row], name: str) -> Path:
        return self.root / "data" / tables.TABLES[record] / name

    def count(self, record: type[Row]) -> int:
        table = self.table(record)
        return sum(file.rows for file in table.parts) - sum(file.rows for file in table.removals)

    def rows(self, record: type[R]) -> Iterator[R]:
        """Stream a table's rows, in the order in which they were written."""
        for batch in self._batches(record, None):
            yield from tables.from_arrow(record, batch)

    def columns(self, record: type[Row], names: Sequence[str]) -> pa.Table:
        """Some columns of a whole table, `id` first, without decoding its rows."""
        wanted = list(dict.fromkeys(["id", *names]))
        schema = pa.schema([tables.schema(record).field(name) for name in wanted])
        return pa.Table.from_batches(list(self._batches(record, wanted)), schema)

    def _batches(self, record: type[Row], columns: list[str] | None) -> Iterator[pa.RecordBatch]:
        table = self.table(record)
        removals = [self._open(record, file).read() for file in table.removals]
        removed = pa.concat_tables([tables.REMOVALS.empty_table(), *removals])
        for file in table.parts:
            gone = removed.filter(pc.equal(removed["part"], file.name))["id"].combine_chunks()
            if len(gone) == file.rows:
                continue
            for batch in self._open(record, file).iter_batches(_BATCH_ROWS, columns=columns):
                yield batch.filter(pc.invert(pc.is_in(batch["id"], gone))) if len(gone) else batch

    def _open(self, record: type[Row], file: File) -> pq.ParquetFile:
        path = self.path(record, file.name)
        try:
            return pq.ParquetFile(path)
        except (OSError, pa.ArrowInvalid) as error:
            raise InputError(f"{path} is missing or damaged. Restore it from a backup.") from error
