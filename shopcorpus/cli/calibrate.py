"""The command that calibrates the agent's confidence."""

from typing import TYPE_CHECKING

import click
import msgspec

from shopcorpus.cli.common import emit, json_option, open_workspace, table
from shopcorpus.schemas.config import MAX_LEVEL

if TYPE_CHECKING:
    from shopcorpus.evaluation.calibration import Calibrated


@click.command()
@click.argument("model")
@click.option("--version", default="latest", metavar="V", help="Default: the newest.")
@click.option("--problems", type=click.IntRange(1), metavar="N", help="Of each split.")
@click.option("--environment", "environments", multiple=True, metavar="NAME", help="Repeatable.")
@click.option(
    "--level", "levels", multiple=True, type=click.IntRange(0, MAX_LEVEL), help="Repeatable."
)
@json_option
def calibrate(model: str, version: str, as_json: bool, **flags: object) -> None:
    """Turn MODEL's confidence into its chance of passing.

    It is fitted on validation problems and judged on test problems. Options default to the [eval]
    settings; choose a mix like the chats that the agent will have.
    """
    workspace = open_workspace()
    from shopcorpus.evaluation.calibration import calibrate

    given = {name: value for name, value in flags.items() if value}
    config = msgspec.structs.replace(workspace.config.eval, **given)
    result = calibrate(workspace, model, version, config)
    emit(as_json, result, _describe(result))


def _describe(result: "Calibrated") -> str:
    forecasts = {"before": result.before, "after": result.after, "constant": result.constant}
    quality = (
        [name, *(None if x is None else f"{x:.3f}" for x in msgspec.structs.astuple(measures))]
        for name, measures in forecasts.items()
    )
    cuts = (
        [threshold, f"{share:.0%}", None if rate is None else f"{rate:.0%}"]
        for threshold, share, rate in map(msgspec.structs.astuple, result.thresholds)
    )
    return "\n\n".join(
        [
            f"Calibrated {result.model} on {result.fitted_on} validation problems. "
            f"On {result.held_out} test problems, of which it passed {result.pass_rate:.0%}:",
            table(["confidence", "calibration error", "Brier score", "AUROC"], quality),
            table(["threshold", "handed off", "the rest passed"], cuts),
            'To use it, add "decision" to agent.steps and set agent.threshold in shopcorpus.toml.',
        ]
    )


COMMANDS = (calibrate,)
