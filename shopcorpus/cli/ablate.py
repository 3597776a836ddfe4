"""The command that measures what each part of the corpus or the agent is worth."""

from typing import TYPE_CHECKING

import click

from shopcorpus.cli.common import emit, json_option, open_workspace, table
from shopcorpus.cli.figures import percent, points
from shopcorpus.cli.options import environments_option, levels_option, version_option
from shopcorpus.plurals import counted

if TYPE_CHECKING:
    from shopcorpus.evaluation.ablating import Ablated, Forecast


@click.command()
@click.argument("arms", nargs=-1)
@click.option("--model", help="Switch this model's agent about, and train nothing.")
@click.option("--category", default="", metavar="NAME", help="For transfer: the one to leave out.")
@click.option("--max-tokens", type=click.IntRange(0), help="For each model. 0: all that all have.")
@click.option("--problems", type=click.IntRange(1), metavar="N", help="Test problems for each arm.")
@environments_option
@levels_option
@version_option
@click.option("--estimate", is_flag=True, help="Only say what it would take.")
@json_option
def ablate(
    arms: tuple[str, ...],
    model: str | None,
    category: str,
    max_tokens: int | None,
    problems: int | None,
    version: str,
    estimate: bool,
    as_json: bool,
    **mix: object,
) -> None:
    """Compare ARMS with `all`, which has everything. Run it again to resume.

    Name arms or their groups. The default is mindflow, or with --model it is agent.
    --environment and --level narrow both the training and the test.

    \b
    mindflow  knowledge-only, plus-tools, plus-reward
    marker    marker-before-state, bad-marker
    transfer  trained without a product category, and tested on it
    agent     each other strategy, and with-STEP or without-STEP for each step
    """
    workspace = open_workspace().overridden("train", max_tokens=max_tokens, **mix)
    from shopcorpus.evaluation.ablating import Ablation

    workspace = workspace.overridden("eval", problems=problems, **mix)
    with workspace.warehouse.writing():
        ablation = Ablation(workspace, arms, version, model=model, category=category)
        forecast = ablation.forecast()
        if estimate:
            emit(as_json, forecast, describe_forecast(forecast))
            return
        click.echo(describe_forecast(forecast), err=True)
        result = ablation.run()
    emit(as_json, result, describe_ablation(result))


def describe_forecast(found: "Forecast") -> str:
    models = counted(found.models, "model")
    training = f"train {models} on {found.budget:,} tokens each, and " if found.models else ""
    basis = "this workspace's earlier runs" if found.is_measured else "a 135M model on two cores"
    return (
        f"Arms: {', '.join(found.arms)}.\nStill to do: {training}play {found.episodes:,} episodes. "
        f"That is about {found.seconds / 60:,.0f} min, going by {basis}."
    )


def describe_ablation(result: "Ablated") -> str:
    header = ["arm", "tokens", "passed", "against all, in points", "p", "AI contribution"]
    rows = (
        [
            arm.arm,
            arm.tokens and f"{arm.tokens:,}",
            percent(arm.pass_rate),
            arm.comparison and points(arm.comparison.difference),
            None if arm.p_value is None else f"{arm.p_value:.2g}",
            percent(arm.contribution),
        ]
        for arm in result.arms
    )
    return "\n".join(
        [
            table(header, rows),
            "",
            f"{result.arms[0].pass_rate.n:,} test problems of version {result.version}. "
            "In brackets: 95% intervals. p is adjusted for the number of arms.",
            *result.notes,
        ]
    )
