"""The command that aims the next version at what a model gets wrong."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

import click

from shopcorpus.cli.common import emit, json_option, open_workspace, table
from shopcorpus.cli.options import environments_option, levels_option
from shopcorpus.schemas.aim import Aim, Failures

if TYPE_CHECKING:
    from shopcorpus.cycle.aiming import Shift


@click.command()
@click.argument("model", required=False)
@click.option("--problems", type=click.IntRange(1), metavar="N", help="Fresh ones to play.")
@environments_option
@levels_option
@click.option("--clear", is_flag=True, help="Have builds go back to the plain mix.")
@json_option
def aim(
    model: str | None, problems: int | None, clear: bool, as_json: bool, **flags: object
) -> None:
    """Aim the next build at what MODEL gets wrong on validation problems.

    With no MODEL, show the aim that is in force.
    """
    if clear and model:
        raise click.UsageError("Give MODEL or --clear, not both.")
    if not model and (problems or any(flags.values())):
        raise click.UsageError("Name the MODEL that is to play those problems.")
    workspace = open_workspace().overridden("train", **flags).overridden("aim", problems=problems)
    from shopcorpus.cycle import aiming

    if clear:
        was = aiming.clear(workspace)
        text = f"Builds no longer aim at {was.model}'s failures." if was else "There was no aim."
        emit(as_json, {"aim": None, "shifts": []}, text)
        return
    found = aiming.aim(workspace, model) if model else aiming.pinned_aim(workspace.warehouse.head())
    shifts = aiming.forecast(workspace) if found else []
    text = "There is no aim. Set one with `shopcorpus aim MODEL`."
    if found:
        text = describe_aim(found, shifts, workspace.config.aim.share)
    emit(as_json, {"aim": found, "shifts": shifts}, text)


def describe_aim(found: Aim, shifts: Sequence["Shift"], share: float) -> str:
    from shopcorpus.synthetic.aimed import boost

    header = ["failed", "estimate"]
    parts = [
        f"{found.model} failed {found.overall.failed} of {found.overall.played} validation "
        f"problems. To read them: shopcorpus episodes {found.evaluation[:8]}",
        table(["", *header, "train problems", "when aimed"], _cells(found, shifts)),
    ]
    if weak := sorted(found.rules.items(), key=lambda entry: -boost(entry[1])):
        rows = ((id_, *_failures(rule.failures), f"{boost(rule):.1f}") for id_, rule in weak)
        parts.append(table(["deciding rule", *header, "times as likely"], rows))
    effect = f"In the next `shopcorpus build`, {share:.0%} of the train problems are new and aimed."
    return "\n\n".join([*parts, effect if share else "Builds ignore this while aim.share is 0."])


def _cells(found: Aim, shifts: Sequence["Shift"]) -> Iterator[Sequence[object]]:
    """Levels are shown for the environments that were played."""
    for name, group in groupby(shifts, lambda shift: shift.environment):
        own = list(group)
        totals = sum(shift.unaimed for shift in own), sum(shift.aimed for shift in own)
        yield name, *_failures(found.environments.get(name)), *totals
        for shift in own if name in found.levels else ():
            failures = _failures(found.levels[name].get(shift.level))
            yield f"  level {shift.level}", *failures, shift.unaimed, shift.aimed


def _failures(found: Failures | None) -> tuple[str, str]:
    return (f"{found.failed} of {found.played}", f"{found.rate:.0%}") if found else ("", "")


COMMANDS = (aim,)
