"""Rewrites the pages of docs/ that list the commands, the settings and the SQL views."""

import inspect
import tempfile
from pathlib import Path

import click

from shopcorpus.cli import SECTIONS
from shopcorpus.schemas.config import template
from shopcorpus.warehouse.sql import connect
from shopcorpus.warehouse.workspace import Workspace

WRITTEN = "`make reference` writes this page."


def commands():
    parts = [
        "# Commands",
        "`shopcorpus [-C WORKSPACE] COMMAND` works in the current folder, or in the one that `-C` "
        "names. Every\ncommand that ends takes `--json`, which prints one JSON value on stdout; "
        "progress goes to stderr.\nThe exit status is 0 on success, 1 for a failed check and 2 for "
        f"bad usage or input.\n{WRITTEN}",
    ]
    for title, modules in SECTIONS.items():
        parts.append(f"## {title}")
        for command in (command for module in modules for command in module.COMMANDS):
            parts += _command(command, command.name)
    return "\n\n".join(parts) + "\n"


def _command(command, path):
    context = click.Context(command)
    if isinstance(command, click.Group):
        yield from (f"### `{path}`", _prose(command.help))
        for name, inner in command.commands.items():
            yield from _command(inner, f"{path} {name}")
        return
    yield f"### `{' '.join([path, *command.collect_usage_pieces(context)[1:]])}`"
    yield _prose(command.help)
    options = (p for p in command.params if isinstance(p, click.Option) and p.name != "as_json")
    records = (option.get_help_record(context) for option in options)
    rows = [_row(f"`{flag}`", about) for flag, about in filter(None, records)]
    if rows:
        yield "\n".join([_row("Option", "Meaning"), "|---|---|", *rows])


def _prose(text):
    return inspect.cleandoc(text).replace("\b\n", "")


def _row(*cells):
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


def configuration():
    return (
        "# Configuration\n\n`init` writes this `shopcorpus.toml`. A key that is left out takes its "
        "default, an unknown one is an\nerror that names the nearest, and flags override both. "
        f"{WRITTEN}\n\n```toml\n{template()}```\n"
    )


def tables():
    parts = [
        "# Tables",
        f"The columns of each view that [`sql`](warehouse.md#sql) offers. {WRITTEN}",
    ]
    with tempfile.TemporaryDirectory() as folder:
        connection = connect(Workspace.create(Path(folder)).warehouse.head())
        for (view,) in connection.sql("SHOW TABLES").fetchall():
            types = {}
            for name, type_, *_ in connection.sql(f"DESCRIBE {view}").fetchall():
                types.setdefault(type_, []).append(name)
            rows = (_row(type_, f"`{', '.join(names)}`") for type_, names in types.items())
            parts += [f"## {view}", "\n".join([_row("Type", "Columns"), "|---|---|", *rows])]
    return "\n\n".join(parts) + "\n"


PAGES = {"commands.md": commands, "configuration.md": configuration, "tables.md": tables}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (Path(__file__).parents[1] / name).write_text(page(), encoding="utf-8")
