"""Commands that measure a model."""

import click

from shopcorpus.cli.common import emit, json_option, open_workspace
from shopcorpus.cli.describe import (
    describe_evaluation,
)
from shopcorpus.cli.options import PROFILES, environments_option, levels_option, version_option


@click.command("eval")
@click.argument("model")
@version_option
@click.option("--problems", type=click.IntRange(1), metavar="N", help="Test problems to play.")
@environments_option
@levels_option
@click.option("--profile", type=PROFILES, help="Default: as it was trained, or else full.")
@click.option("--knowledge/--no-knowledge", default=None, help="Default: as it was trained, or on.")
@json_option
def evaluate(model: str, version: str, as_json: bool, **flags: object) -> None:
    """Let MODEL play test problems, generating freely and calling real tools.

    MODEL is a trained model's name, a folder, a Hub name, `solver` or `refuser`.
    """
    workspace = open_workspace()
    from shopcorpus.pipeline.evaluating import evaluate

    prompt = {
        key: value for key in ("profile", "knowledge") if (value := flags.pop(key)) is not None
    }
    config = workspace.overridden("eval", **flags).config.eval
    result = evaluate(workspace, model, version, config, **prompt)
    emit(as_json, result, describe_evaluation(result))


COMMANDS = (evaluate,)
