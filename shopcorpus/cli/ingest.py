"""The `ingest` command."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from shopcorpus.cli.common import emit, json_option, open_workspace

if TYPE_CHECKING:
    from shopcorpus.warehouse.workspace import Kind


@click.command()
@click.argument("kind", type=click.Choice(["logs", "catalog", "orders", "policies"]))
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=Path)
@json_option
def ingest(kind: "Kind", paths: tuple[Path, ...], as_json: bool) -> None:
    """Read exports into the warehouse, with personal details replaced."""
    from shopcorpus.ingest import stage

    report = stage.ingest(open_workspace(), kind, paths)
    text = f"Accepted {report.accepted:,} ({report.added:,} new), rejected {report.rejected:,}."
    emit(as_json, report, text)


COMMANDS = (ingest,)
