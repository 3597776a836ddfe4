"""Raw replies on disk, by the hash of what was asked. No prompt is stored."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock

from shopcorpus.errors import InputError

FORMAT = 1
_PATIENCE_SECONDS = 120


class ReplyCache:
    """Threads and processes may share one. A reply that `put` has returned survives `kill -9`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.touch(0o600)
        self._db = sqlite3.connect(
            path, _PATIENCE_SECONDS, isolation_level=None, check_same_thread=False
        )
        # SQLite does not wait its turn to change the journal mode.
        with FileLock(path.with_suffix(".lock")), self._using() as db:
            if db.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise InputError(f"{path} is from a newer release. Upgrade shopcorpus.")
            db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;"
                "CREATE TABLE IF NOT EXISTS replies (key BLOB UNIQUE, customers TEXT, raw BLOB);"
                f"PRAGMA user_version = {FORMAT};"
            )

    def get(self, key: bytes) -> bytes | None:
        with self._using() as db:
            found = db.execute("SELECT raw FROM replies WHERE key = ?", (key,)).fetchall()
        return found[0][0] if found else None

    def put(self, key: bytes, customers: Sequence[str], raw: bytes) -> bytes:
        """The reply that stands: of two that race, both callers get the first."""
        row = key, msgspec.json.encode(customers).decode(), raw
        with self._using() as db:
            added = db.execute("INSERT OR IGNORE INTO replies VALUES (?, ?, ?)", row).rowcount
        return raw if added else self.get(key) or raw

    def customers(self) -> set[str]:
        with self._using() as db:
            found = db.execute("SELECT DISTINCT value FROM replies, json_each(customers)")
            return {customer for (customer,) in found}

    def erase(self, *customers: str) -> int:
        """Remove these customers' entries from the file, its free pages and its journal."""
        with self._using() as db:
            erased = db.execute(
                "DELETE FROM replies WHERE EXISTS (SELECT 1 FROM json_each(customers) AS named "
                "WHERE named.value IN (SELECT value FROM json_each(?)))",
                (msgspec.json.encode(customers).decode(),),
            ).rowcount
            db.execute("VACUUM")
            if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]:
                raise InputError(f"Another program is reading {self._path}. Close it, and repeat.")
        return erased

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock:
                yield self._db
        except sqlite3.OperationalError as error:
            raise InputError(
                f"Cannot use {self._path}: {error}. Check its disk's space and permissions."
            ) from error
        except sqlite3.ProgrammingError:
            raise
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"{self._path} is damaged ({error}). Delete it to start an empty cache."
            ) from error
