"""Commands that make a workspace and look into it."""

import shlex
from pathlib import Path

import click

from shopcorpus.cli.common import emit, json_option, open_workspace, table

_SHOWN_ROWS = 200


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path), default=".")
@json_option
@click.pass_obj
def init(root: Path, folder: Path, as_json: bool) -> None:
    """Make a workspace: settings, a rulebook, a secret key and the inbox folders."""
    from shopcorpus.cycle.initial import set_up

    workspace = set_up(root / folder)
    made, currency = workspace.root, workspace.config.shop.currency
    text = (
        f"{made} is a workspace. Back up its secret.key.\n"
        f"In its shopcorpus.toml, check the shop's name and currency ({currency}).\n"
        f"Put exports in inbox/logs, inbox/catalog, inbox/orders and inbox/policies, then run:\n"
        f"  shopcorpus -C {shlex.quote(str(root / folder))} run"
    )
    emit(as_json, {"workspace": made}, text)


@click.command()
@click.argument("query")
@click.option("--version", metavar="V", help="Query this version and what it was built from.")
@json_option
def sql(query: str, version: str | None, as_json: bool) -> None:
    """Query the warehouse with DuckDB. `SHOW TABLES` lists the views."""
    from shopcorpus.warehouse import sql

    warehouse = open_workspace().warehouse
    snapshot = warehouse.at(warehouse.version(version)) if version else warehouse.head()
    result = sql.query(snapshot, query)
    if as_json:
        emit(as_json, sql.as_objects(result), "")
        return
    shown = sql.as_objects(result.slice(0, _SHOWN_ROWS))
    text = table(result.column_names, (list(row.values()) for row in shown))
    if result.num_rows > _SHOWN_ROWS:
        text += f"\nThe first {_SHOWN_ROWS} of {result.num_rows:,} rows; --json prints all."
    emit(as_json, None, text)


@click.command()
@click.option("--stage", help="Only the rejects of this stage, such as ingest or gate.")
@json_option
def rejects(stage: str | None, as_json: bool) -> None:
    """Show the rows that were not kept, and why."""
    from shopcorpus.ingest.screening import without_values
    from shopcorpus.schemas.row import BuildReject, Reject

    head = open_workspace().warehouse.head()
    found = [r for r in (*head.rows(Reject), *head.rows(BuildReject)) if stage in (None, r.stage)]
    header = ["stage", "source", "line", "reason", "row_id", "text"]
    rows = [[getattr(reject, name) for name in header] for reject in map(without_values, found)]
    text = table(header[:4], (row[:4] for row in rows[:_SHOWN_ROWS]))
    if len(rows) > _SHOWN_ROWS:
        text += f"\nThe first {_SHOWN_ROWS} of {len(rows):,} rejects; --json prints all."
    emit(
        as_json,
        [dict(zip(header, row, strict=True)) for row in rows],
        text if rows else "Nothing was rejected.",
    )


COMMANDS = (init, sql, rejects)
