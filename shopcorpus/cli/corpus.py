"""Commands that make a version and use it."""

from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click
import msgspec

from shopcorpus.cli.common import emit, json_option, open_workspace
from shopcorpus.cli.describe import describe_evaluation, describe_model, describe_version
from shopcorpus.schemas.config import MAX_LEVEL, Section

if TYPE_CHECKING:
    from shopcorpus.schemas.config import Profile

S = TypeVar("S", bound=Section)

_version = click.option("--version", default="latest", metavar="V", help="Default: the newest.")
_environments = click.option(
    "--environment", "environments", multiple=True, metavar="NAME", help="Only this; repeatable."
)
_levels = click.option(
    "--level", "levels", multiple=True, type=click.IntRange(0, MAX_LEVEL), help="Repeatable."
)
_PROFILES = click.Choice(["full", "compact"])


def _overridden(section: S, **flags: object) -> S:
    """Settings from shopcorpus.toml, with those that were given as flags replaced."""
    given = {name: value for name, value in flags.items() if value is not None and value != ()}
    return msgspec.structs.replace(section, **given)


@click.command()
@click.option("--problems", type=click.IntRange(0), metavar="N", help="Problems to generate.")
@click.option("--seed", type=int, metavar="S", help="Another seed gives other problems.")
@_environments
@_levels
@json_option
def build(as_json: bool, **flags: object) -> None:
    """Make examples from the logs and from solved problems, check them, and publish a version."""
    workspace = open_workspace()
    from shopcorpus.pipeline.build import build

    version = build(workspace, _overridden(workspace.config.build, **flags))
    emit(as_json, version.summary(), describe_version(version))


@click.command()
@click.argument("version")
@click.option("--format", type=click.Choice(["sft"]), default="sft", expose_value=False)
@click.option("--to", "folder", required=True, type=click.Path(file_okay=False, path_type=Path))
@click.option("--profile", type=_PROFILES, default="full", help="full (default) adds tool schemas.")
@json_option
def export(version: str, folder: Path, profile: "Profile", as_json: bool) -> None:
    """Write VERSION (an id, or `latest`) as train.jsonl, validation.jsonl and test.jsonl."""
    workspace = open_workspace()
    from shopcorpus.pipeline.learn import export

    counts = export(workspace, version, profile, folder)
    sizes = ", ".join(f"{amount:,} {split}" for split, amount in counts.items())
    emit(as_json, {"folder": folder, **counts}, f"Wrote {sizes} examples to {folder}.")


@click.group()
def train() -> None:
    """Train a model on a version."""


@train.command()
@_version
@click.option("--name", help="The new model's name. Default: sft-1, sft-2, ...")
@click.option("--model", help="The base model: a Hub name, a folder or a trained model.")
@click.option("--origin", "origins", multiple=True, type=click.Choice(["log", "solver"]))
@_environments
@_levels
@click.option("--profile", type=_PROFILES, help="full lists the tool schemas in every prompt.")
@click.option("--knowledge/--no-knowledge", default=None, help="Keep the selected passages.")
@click.option("--max-tokens", type=click.IntRange(0), help="Sample this many tokens; 0 uses all.")
@click.option("--epochs", type=click.IntRange(1))
@click.option("--batch-size", type=click.IntRange(1))
@click.option("--learning-rate", type=click.FloatRange(0, min_open=True))
@json_option
def sft(version: str, name: str | None, as_json: bool, **flags: object) -> None:
    """Fine-tune through TRL. Options default to the [train] settings."""
    workspace = open_workspace()
    from shopcorpus.pipeline.learn import train

    record = train(workspace, version, _overridden(workspace.config.train, **flags), name)
    text = f"{describe_model(record)}\nNext: shopcorpus eval {record.name}"
    emit(as_json, {"model": record.name, **msgspec.to_builtins(record)}, text)


@click.command("eval")
@click.argument("model")
@_version
@click.option("--problems", type=click.IntRange(1), metavar="N", help="Test problems to play.")
@_environments
@_levels
@click.option("--profile", type=_PROFILES, help="Default: as it was trained, or else full.")
@click.option("--knowledge/--no-knowledge", default=None, help="Default: as it was trained, or on.")
@json_option
def evaluate(model: str, version: str, as_json: bool, **flags: object) -> None:
    """Let MODEL play test problems, generating freely and calling real tools.

    MODEL is a trained model's name, a folder, a Hub name, `solver` or `refuser`.
    """
    workspace = open_workspace()
    from shopcorpus.pipeline.learn import evaluate

    prompt = {
        key: value for key in ("profile", "knowledge") if (value := flags.pop(key)) is not None
    }
    config = _overridden(workspace.config.eval, **flags)
    result = evaluate(workspace, model, version, config, **prompt)
    emit(as_json, result, describe_evaluation(result))


COMMANDS = (build, export, train, evaluate)
