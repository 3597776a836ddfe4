"""Commands that change which model is the promoted one."""

import click

from shopcorpus.cli.common import emit, json_option, open_workspace
from shopcorpus.cli.figures import describe_comparisons, percent
from shopcorpus.cli.options import environments_option, levels_option
from shopcorpus.schemas.evaluation import Decision


@click.command()
@click.argument("model")
@click.option(
    "--problems", type=click.IntRange(1), metavar="N", help="Fresh ones for both to play."
)
@environments_option
@levels_option
@json_option
def promote(model: str, problems: int | None, as_json: bool, **flags: object) -> None:
    """Make MODEL the `promoted` one, if it beats the present one on fresh problems and real steps.

    The exit status is 1 if it does not. Either way the decision is stored in promotions/.
    """
    workspace = open_workspace().overridden("eval", **flags)
    from shopcorpus.evaluation.promoting import promote

    decision = promote(workspace.overridden("promotion", problems=problems), model)
    emit(as_json, decision, describe_decision(decision))
    click.get_current_context().exit(decision.outcome != "promoted")


@click.command()
@json_option
def rollback(as_json: bool) -> None:
    """Go back to the model that was promoted before this one."""
    workspace = open_workspace()
    from shopcorpus.evaluation.promoting import rollback

    decision = rollback(workspace)
    emit(as_json, decision, describe_decision(decision))


def describe_decision(decision: Decision) -> str:
    model, incumbent = decision.model, decision.incumbent
    headline = {
        "promoted": f"Promoted {model}" + (f" in place of {incumbent}." if incumbent else "."),
        "refused": f"Did not promote {model}." + (f" {incumbent} stays." if incumbent else ""),
        "rolled back": f"{model} is the promoted model again, in place of {incumbent}.",
    }[decision.outcome]
    parts = ["\n- ".join([headline, *decision.reasons])]
    rows = {"all problems": decision.problems} if decision.problems else {}
    rows |= {f"  {name}": found for name, found in decision.environments.items()}
    rows |= {"real dialogues": decision.dialogues} if decision.dialogues else {}
    rows |= {f"matching the logs: {name}": found for name, found in decision.steps.items()}
    if rows:
        parts.append(
            describe_comparisons(rows, "candidate", "incumbent" if incumbent else "refuser")
        )
    if test := decision.test:
        parts.append(f"On {test.n} test problems, which decide nothing, it passed {percent(test)}.")
    return "\n\n".join(parts)


COMMANDS = (promote, rollback)
