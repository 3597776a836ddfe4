"""Read-only SQL over a snapshot, in an in-memory DuckDB."""

import glob
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa

from shopcorpus.errors import InputError
from shopcorpus.schemas.row import Row
from shopcorpus.warehouse import tables
from shopcorpus.warehouse.manifest import File
from shopcorpus.warehouse.rejects import shown_reason, shown_text
from shopcorpus.warehouse.snapshot import Snapshot

_VIEWS = Path(__file__).with_name("views.sql")
_READING = (duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN)


def query(snapshot: Snapshot, sql: str) -> pa.Table:
    try:
        with connect(snapshot) as connection:
            statements = connection.extract_statements(sql)
            if len(statements) != 1 or statements[0].type not in _READING:
                raise InputError("Give exactly one SELECT query: the warehouse is read-only.")
            return connection.sql(sql).to_arrow_table()
    except duckdb.Error as error:
        raise InputError(f"{error}\n`SHOW TABLES` lists the views.") from error


def as_objects(result: pa.Table) -> list[dict[str, object]]:
    """Rows as dicts that JSON can hold: numbers stay numbers, and no column hides another."""
    names: list[str] = []
    for name in result.column_names:
        names.append(f"{name}_{len(names) + 1}" if name in names else name)
    rows = result.rename_columns(names).to_pylist()
    return [{name: _number(value) for name, value in row.items()} for row in rows]


def _number(value: object) -> object:
    # DuckDB's sums of integers are 128 bits wide, and arrive as decimals.
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    return value


def connect(snapshot: Snapshot) -> duckdb.DuckDBPyConnection:
    # Left alone, DuckDB downloads any extension that a query mentions.
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET TimeZone = 'UTC'; CREATE SCHEMA stored")
    for record, name in tables.TABLES.items():
        table = snapshot.table(record)
        # The empty relation supplies the columns of a table with no files, or only older ones.
        rows = _empty(record)
        if table.parts:
            rows = f"({rows} UNION ALL BY NAME FROM {_scan(snapshot, record, table.parts)})"
        if table.removals:
            rows += f" ANTI JOIN {_scan(snapshot, record, table.removals)} USING (part, id)"
        connection.execute(f"CREATE VIEW stored.{name} AS SELECT * EXCLUDE (part) FROM {rows}")
    for function in (shown_reason, shown_text):
        connection.create_function(function.__name__, function)
    connection.execute(_VIEWS.read_text(encoding="utf-8"))
    return connection


def _scan(snapshot: Snapshot, record: type[Row], files: tuple[File, ...]) -> str:
    # A view cannot take parameters, and DuckDB reads any path as a glob pattern.
    paths = (glob.escape(str(snapshot.path(record, file.name))) for file in files)
    literals = ", ".join("'" + path.replace("'", "''") + "'" for path in paths)
    return f"read_parquet([{literals}], union_by_name = true, hive_partitioning = false)"


_SQL_TYPES = {
    pa.string(): "VARCHAR",
    pa.list_(pa.string()): "VARCHAR[]",
    pa.int64(): "BIGINT",
    pa.float64(): "DOUBLE",
    pa.bool_(): "BOOLEAN",
    pa.date32(): "DATE",
    pa.timestamp("us", "UTC"): "TIMESTAMPTZ",
}


def _empty(record: type[Row]) -> str:
    nulls = (f'NULL::{_SQL_TYPES[field.type]} AS "{field.name}"' for field in tables.schema(record))
    return f"(SELECT {', '.join(nulls)} WHERE false)"
