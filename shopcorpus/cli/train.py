"""Commands that train a model."""

import click
import msgspec

from shopcorpus.cli.common import emit, json_option, open_workspace
from shopcorpus.cli.options import PROFILES, environments_option, levels_option, version_option


@click.group()
def train() -> None:
    """Train a model on a version."""


@train.command()
@version_option
@click.option("--name", help="The new model's name. Default: sft-1, sft-2, ...")
@click.option("--model", help="The base model: a Hub name, a folder or a trained model.")
@click.option("--origin", "origins", multiple=True, type=click.Choice(["log", "solver", "teacher"]))
@environments_option
@levels_option
@click.option("--profile", type=PROFILES, help="full lists the tool schemas in every prompt.")
@click.option("--knowledge/--no-knowledge", default=None, help="Keep the selected passages.")
@click.option("--max-tokens", type=click.IntRange(0), help="Sample this many tokens; 0 uses all.")
@click.option("--epochs", type=click.IntRange(1))
@click.option("--batch-size", type=click.IntRange(1))
@click.option("--learning-rate", type=click.FloatRange(0, min_open=True))
@json_option
def sft(version: str, name: str | None, as_json: bool, **flags: object) -> None:
    """Fine-tune through TRL. Options default to the [train] settings."""
    workspace = open_workspace()
    from shopcorpus.pipeline.training import train

    record = train(workspace, version, workspace.overridden("train", **flags).config.train, name)
    text = f"Trained {record.name}.\nNext: shopcorpus eval {record.name}"
    emit(as_json, {"model": record.name, **msgspec.to_builtins(record)}, text)


COMMANDS = (train,)
