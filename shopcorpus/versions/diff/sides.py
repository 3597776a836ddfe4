"""The rows in which two snapshots differ. What they share is not read."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from shopcorpus.schemas.corpus import Example
from shopcorpus.schemas.row import Row
from shopcorpus.warehouse.snapshot import Snapshot

Change = Literal["added", "removed", "changed"]

_NAMED = {"id": pl.String, "name": pl.String}
_Key = tuple[type[Row], tuple[str, ...]]


class Sides:
    def __init__(self, before: Snapshot, after: Snapshot) -> None:
        self.before, self.after = before, after
        self._changes: dict[type[Row], pl.DataFrame] = {}
        self._own: dict[_Key, pl.DataFrame] = {}

    def changes(self, record: type[Row], columns: Sequence[str] = ()) -> pl.DataFrame:
        """A row for each id that differs, with its `change`, and these columns of its last form."""
        if record not in self._changes or not {*columns} <= {*self._changes[record].columns}:
            own = self._read(record, ["content_hash", *columns])
            old, new = (own.filter(is_after=side).drop("is_after") for side in (False, True))
            change = (
                pl.when(pl.col("content_hash_old").is_null())
                .then(pl.lit("added"))
                .when(pl.col("content_hash").is_null())
                .then(pl.lit("removed"))
                .otherwise(pl.lit("changed"))
            )
            self._changes[record] = (
                new.lazy()
                .join(old.lazy(), on="id", how="full", coalesce=True, suffix="_old")
                .filter(pl.col("content_hash").ne_missing(pl.col("content_hash_old")))
                .select("id", *(pl.coalesce(c, f"{c}_old") for c in columns), change=change)
                .collect()
            )
        return self._changes[record]

    def forms(self, record: type[Row], columns: Sequence[str]) -> pl.DataFrame:
        """A row for each side that has an id which differs, with `is_after` saying which side."""
        key = record, tuple(columns)
        if key not in self._own:
            self._own[key] = self._read(record, columns).join(
                self.changes(record), on="id", how="semi"
            )
        return self._own[key]

    def listing(self, record: type[Row], column: str, names: Mapping[str, str]) -> pl.DataFrame:
        """The (id, name) of unshared rows whose list column has a key of `names`."""
        found = [pl.DataFrame(schema=_NAMED)]
        for side, other in ((self.before, self.after), (self.after, self.before)) if names else ():
            for rows in side.columns(record, [column], but=other).to_batches():
                hits = pc.is_in(entries := rows[column].flatten(), pa.array(list(names)))
                ids = rows["id"].take(pc.list_parent_indices(rows[column]).filter(hits))
                found.append(pl.DataFrame({"id": ids, "name": entries.filter(hits)}, _NAMED))
        return pl.concat(found).with_columns(pl.col("name").replace(dict(names))).unique()

    def mentions(self, ids: pl.DataFrame, names: Mapping[str, str]) -> pl.DataFrame:
        """The (id, name) of these examples whose messages hold a text that is a key of `names`."""
        found = [pl.DataFrame(schema=_NAMED)]
        if not names:
            return found[0]
        held = pl.col("messages").str.extract_many(list(names), overlapping=True).list.unique()

        def search(snapshot: Snapshot, part: str, wanted: pl.DataFrame) -> pl.DataFrame:
            rows = pl.DataFrame(snapshot.part(Example, part, ["id", "messages"]))
            hits = rows.join(wanted, on="id", how="semi").select("id", name=held).explode("name")
            return hits.drop_nulls().with_columns(pl.col("name").replace(dict(names)))

        # The later side goes first: its changed rows lie together, in few files.
        for is_after, snapshot in ((True, self.after), (False, self.before)):
            places = self.forms(Example, ["part"]).filter(is_after=is_after)
            places = places.join(ids, on="id", how="semi").join(pl.concat(found), "id", "anti")
            with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
                parts = places.group_by("part")
                jobs = [pool.submit(search, snapshot, str(part), rows) for (part,), rows in parts]
            found += [job.result() for job in jobs]
        return pl.concat(found)

    def _read(self, record: type[Row], columns: Sequence[str]) -> pl.DataFrame:
        old = pl.DataFrame(self.before.columns(record, columns, but=self.after))
        new = pl.DataFrame(self.after.columns(record, columns, but=self.before))
        return pl.concat([old.with_columns(is_after=False), new.with_columns(is_after=True)])
