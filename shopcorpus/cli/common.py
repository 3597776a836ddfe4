"""What all commands share: the workspace, `--json`, and printing."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click
import msgspec

if TYPE_CHECKING:
    from shopcorpus.warehouse.workspace import Workspace

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")

# Customers' text must not be able to drive the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def open_workspace() -> "Workspace":
    from shopcorpus.host.opening import open_workspace

    return open_workspace(click.get_current_context().obj)


def emit(as_json: bool, value: object, text: str) -> None:
    """Print a command's result: `value` for programs, `text` for people."""
    if as_json:
        click.echo(msgspec.json.encode(value, enc_hook=str))
    else:
        click.echo(printable(text))


def printable(text: str) -> str:
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(Text(name), overflow="fold") for name in header)
    grid = Table(*columns, box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        grid.add_row(*(Text("" if cell is None else str(cell)) for cell in row))
    console = Console(color_system=None)
    if not console.is_terminal:
        console.width = 200
    with console.capture() as capture:
        console.print(grid)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())
