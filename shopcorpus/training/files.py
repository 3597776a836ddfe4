"""One split's rows in a file, written so that `datasets` reads back exactly what was meant.

Arrow would pad differing tool arguments with null keys, so messages are declared as JSON.
"""

from pathlib import Path
from typing import Any, Protocol

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from shopcorpus.training.rows import Row

_JSON_LISTS = ("messages", "prompt", "completion", "chosen", "rejected", "tools", "calls")
_TYPES = dict.fromkeys(_JSON_LISTS, pa.list_(pa.json_())) | {
    "chat_template_kwargs": pa.struct({"marker": pa.string()}),
    "images": pa.list_(pa.struct({"bytes": pa.binary(), "path": pa.string()})),
    "label": pa.bool_(),
    "level": pa.int64(),
    "seed": pa.int64(),
    "index": pa.int64(),
}
_FEATURES: dict[str, dict[str, Any]] = {name: {"list": "json"} for name in _JSON_LISTS} | {
    "chat_template_kwargs": {"struct": [{"name": "marker", "dtype": "string"}]},
    "images": {"list": "image"},
}
_GROUP_ROWS = 500


def features(columns: list[str]) -> list[dict[str, Any]]:
    """The columns as a dataset card declares them."""
    return [
        {"name": name, **_FEATURES.get(name, {"dtype": str(_TYPES.get(name, "string"))})}
        for name in columns
    ]


class RowFile(Protocol):
    def write(self, row: Row) -> None: ...

    def close(self) -> None: ...


class JsonLines:
    def __init__(self, path: Path) -> None:
        self._file = path.open("wb")

    def write(self, row: Row) -> None:
        self._file.write(msgspec.json.encode(row) + b"\n")

    def close(self) -> None:
        self._file.close()


class Parquet:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._rows: list[Row] = []
        self._writer: Any = None

    def write(self, row: Row) -> None:
        self._rows.append(row)
        if len(self._rows) >= _GROUP_ROWS:
            self._flush()

    def close(self) -> None:
        if self._rows or not self._writer:
            self._flush()
        self._writer.close()

    def _flush(self) -> None:
        names = self._rows[0] if self._rows else ["id"]
        table = pa.table({name: _array(name, [row[name] for row in self._rows]) for name in names})
        self._writer = self._writer or pq.ParquetWriter(
            self._path, table.schema, compression="zstd"
        )
        self._writer.write_table(table)
        self._rows.clear()


def _array(name: str, values: list[Any]) -> pa.Array:
    if name not in _JSON_LISTS:
        return pa.array(values, _TYPES.get(name, pa.string()))
    texts = [list(map(msgspec.json.encode, items)) for items in values]
    return pa.array(texts, pa.list_(pa.string())).cast(_TYPES[name])
