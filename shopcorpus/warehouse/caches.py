"""SQLite files in a workspace's `cache/`, which only save time."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from shopcorpus.errors import InputError


@contextmanager
def connected(path: Path, schema: str) -> Iterator[sqlite3.Connection]:
    """One transaction. A connection for each use suits any number of threads and processes."""
    path.parent.mkdir(exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=120)) as connection, connection:
            connection.execute(schema)
            yield connection
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path}: {error}. It is only a cache, so you can delete it.") from error
