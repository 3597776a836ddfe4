"""Commands that run the whole path as a Prefect flow."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from shopcorpus.cli.common import emit, json_option, open_workspace
from shopcorpus.cli.describe import describe_cycle, describe_messages

if TYPE_CHECKING:
    from shopcorpus.pipeline.cycle import Cycle
    from shopcorpus.warehouse.workspace import Workspace

_train = click.option("--train", is_flag=True, help="Also train a model and evaluate it.")


@click.command()
@_train
@json_option
def run(train: bool, as_json: bool) -> None:
    """Ingest the inbox, then build and export a version, as one Prefect flow."""
    workspace = open_workspace()
    cycle = _run(workspace, train)
    hint = "" if train else "\n`shopcorpus run --train` also trains and evaluates a model."
    emit(as_json, cycle, describe_cycle(workspace, cycle) + hint)


@click.command()
@click.argument("folder", metavar="[DIR]", type=Path, default="shopcorpus-demo")
@_train
@json_option
@click.pass_obj
def demo(root: Path, folder: Path, train: bool, as_json: bool) -> None:
    """Do what `run` does for a small, fictional shop, in DIR (default: shopcorpus-demo)."""
    from shopcorpus.pipeline.demo import create_demo, showcase

    workspace = create_demo(root / folder)
    cycle = _run(workspace, train)
    parts = [
        f"{workspace.config.shop.name} is a fictional shop, and its exports are model-written.",
        describe_cycle(workspace, cycle),
    ]
    if example := showcase(workspace):
        parts += ["One of the traces:", describe_messages(example.messages)]
    program = "shopcorpus" if shutil.which("shopcorpus") else shlex.quote(sys.argv[0])
    here = f"{program} -C {shlex.quote(str(root / folder))}"
    query = "SELECT environment, level, count(*) FROM problems GROUP BY ALL ORDER BY ALL"
    learn = f"eval {cycle.model} --level 2" if train else "run --train   # needs the train extra"
    parts.append(f'Next, try:\n  {here} dashboard\n  {here} sql "{query}"\n  {here} {learn}')
    emit(as_json, cycle, "\n\n".join(parts))


def _run(workspace: "Workspace", train: bool) -> "Cycle":
    from shopcorpus.flows import configure_prefect
    from shopcorpus.pipeline.cycle import check_ready

    check_ready(workspace, train=train)
    click.echo("Starting the Prefect flow.", err=True)
    configure_prefect(workspace.root)
    from shopcorpus.flows.cycle import run_cycle

    return run_cycle(workspace.root, train)


COMMANDS = (demo, run)
