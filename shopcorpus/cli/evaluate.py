"""Commands that measure a model, and that show what was measured."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, get_args

import click
from msgspec.structs import replace

from shopcorpus.cli import ablate, promote
from shopcorpus.cli.common import emit, json_option, open_workspace, table
from shopcorpus.cli.describe import describe_messages
from shopcorpus.cli.figures import describe_evaluation, matched, percent
from shopcorpus.cli.options import PROFILES, environments_option, levels_option, version_option
from shopcorpus.errors import CheckError, InputError
from shopcorpus.schemas.config.agent import StepName, Strategy
from shopcorpus.schemas.conversation import Message
from shopcorpus.schemas.evaluation import Cause, EpisodeRecord, Marker, StepRecord, TurnRecord

_AFTERMATH = 8
"""Messages shown after the one at fault. A lost model can repeat itself for pages."""
_STEPS = click.Choice(get_args(StepName))


@click.command("eval")
@click.argument("model")
@click.option("--problems", type=click.IntRange(0), metavar="N", help="Test problems to play.")
@click.option(
    "--steps", type=click.IntRange(0), metavar="N", help="Real steps to match with the log."
)
@environments_option
@levels_option
@click.option("--trials", type=click.IntRange(1), metavar="K", help="Of each, for pass^k.")
@version_option
@click.option(
    "--shop",
    type=click.Path(path_type=Path),
    metavar="WORKSPACE",
    help="Take the version from this workspace, for a catalog that MODEL has not seen.",
)
@click.option(
    "--rules",
    type=click.Choice(["version", "today"]),
    default="version",
    help="The version's own (the default), or rules.toml as it is now.",
)
@click.option(
    "--split", type=click.Choice(["test", "validation"]), default="test", help="Default: test."
)
@click.option("--strategy", type=click.Choice(get_args(Strategy)), help="Default: the settings'.")
@click.option("--with", "on", type=_STEPS, multiple=True, help="Switch a step on; repeatable.")
@click.option("--without", "off", type=_STEPS, multiple=True, help="Switch one off; repeatable.")
@click.option("--temperature", type=click.FloatRange(0, 2), help="Default: the settings'.")
@click.option("--marker", type=click.Choice(get_args(Marker)), help="Default: the model's own.")
@click.option("--profile", type=PROFILES, help="Default: as it was trained, or else full.")
@click.option("--knowledge/--no-knowledge", default=None, help="Default: as it was trained, or on.")
@click.option("--judge", metavar="MODEL", help="For real dialogues. Default: logs.judge.")
@click.option("--no-cache", is_flag=True, help="Ask the model again, as timing it needs.")
@json_option
def evaluate(model: str, version: str, shop: Path | None, as_json: bool, **flags: Any) -> None:
    """Let MODEL play test problems, and take the next step in held-out real dialogues.

    MODEL is a trained model, `promoted`, a folder, a Hub name, an endpoint's URL, a name from
    [models], or the built-in `solver` or `refuser`. Run it again to resume.
    """
    workspace = open_workspace()
    from shopcorpus.evaluation.evaluating import Entrant, evaluate

    def given(*names: str) -> dict[str, Any]:
        return {name: flags[name] for name in names if flags[name] not in (None, ())}

    if both := set(flags["on"]) & set(flags["off"]):
        raise InputError(f"`{min(both)}` is switched both on and off. Choose one.")
    steps = {*workspace.config.agent.steps, *flags["on"]} - set(flags["off"])
    agent = replace(workspace.config.agent, **given("strategy", "temperature"))
    agent = replace(agent, steps=tuple(step for step in get_args(StepName) if step in steps))
    prompt = given("profile", "knowledge")
    result = evaluate(
        workspace.overridden("logs", judge=flags["judge"]),
        Entrant(model, agent, flags["marker"], prompt, cache=not flags["no_cache"]),
        version,
        replace(
            workspace.config.eval, **given("problems", "steps", "environments", "levels", "trials")
        ),
        shop=workspace.open(shop) if shop else None,
        **given("rules", "split"),
    )
    emit(as_json, result, describe_evaluation(result))
    if not result.reliable:
        raise CheckError(f"Too many faults. See `shopcorpus episodes {result.id[:8]} --faults`.")


@click.command()
@click.argument("model", required=False)
@json_option
def evaluations(model: str | None, as_json: bool) -> None:
    """List the stored evaluations, oldest first: all, or MODEL's."""
    workspace = open_workspace()
    records = workspace.evaluations.records(model and workspace.promotions.resolve(model))
    rows = (
        [
            *(r.id[:8], f"{r.created_at:%Y-%m-%d %H:%M}", r.model, r.purpose, r.version[:8]),
            f"{r.problems:,} {r.problem_set.split}",
            percent(r.figures.pass_k[1]) if r.figures else "",
            matched(r.steps),
            "unreliable" * (not r.reliable),
        ]
        for r in records
    )
    header = ["id", "when (UTC)", "model", "for", "version", "problems", "passed (95%)"]
    header += ["matching the logs", ""]
    emit(as_json, records, table(header, rows) if records else "There are none yet.")


@click.command()
@click.argument("evaluation", default="latest")
@click.option("--cause", type=click.Choice(get_args(Cause)), metavar="CAUSE", help="Only this.")
@click.option("--rule", metavar="ID", help="Only those that failed by this rule.")
@environments_option
@click.option("--all", "which", flag_value="all", help="Those that passed, too.")
@click.option("--faults", "which", flag_value="faults", help="Those lost to a fault.")
@click.option("--steps", is_flag=True, help="The real steps that missed the log instead.")
@click.option("--real", is_flag=True, help="The turns that were written for a judge instead.")
@click.option("-n", "limit", type=click.IntRange(0), default=5, help="At most (5); 0 for all.")
@json_option
def episodes(evaluation: str, limit: int, as_json: bool, **flags: Any) -> None:
    """Read an evaluation's failed episodes as chats.

    EVALUATION is an id, or a model for its newest. Default: the newest of all. For one that
    played no problems, its real steps are shown.
    """
    workspace = open_workspace()
    store = workspace.evaluations
    record = store.find(workspace.promotions.resolve(evaluation))
    id_ = record.id
    found: Sequence[EpisodeRecord | StepRecord | TurnRecord]
    if flags["real"]:
        found = [turn for turn in store.turns(id_) if turn.fault or flags["which"] != "faults"]
    elif flags["steps"] or not record.figures:
        found = [step for step in store.steps(record) if _is_asked_for(step, flags["which"])]
    else:
        found = [episode for episode in store.episodes(id_) if _is_wanted(episode, flags)]
    shown = found[: limit or None]
    chats = map(_chat, shown)
    rest = " -n 0 shows all." * (len(shown) < len(found))
    if flags["which"] == "faults" and record.figures and record.steps and record.steps.faults:
        rest += " --steps shows those of real steps." * (not flags["steps"])
    if record.subject.knowledge is False:
        rest += " The model runs without knowledge, so it saw none of these rules and passages."
    emit(as_json, shown, "\n\n".join([*chats, f"{len(shown)} of {len(found)} shown.{rest}"]))


def _is_wanted(episode: EpisodeRecord, flags: dict[str, Any]) -> bool:
    marks, name = episode.marks, episode.problem.environment
    kinds = {"all": True, "faults": marks is None}
    return (
        kinds.get(flags["which"], marks is not None and not marks.passed)
        and name in (flags["environments"] or [name])
        and flags["cause"] in (None, marks and marks.cause)
        and flags["rule"] in (None, *(marks.rules if marks else ()))
    )


def _is_asked_for(step: StepRecord, which: str | None) -> bool:
    kinds = {"all": True, "faults": step.outcome is None}
    return kinds.get(which or "", step.outcome not in (None, "match"))


def _chat(record: EpisodeRecord | StepRecord | TurnRecord) -> str:
    if isinstance(record, StepRecord):
        return _step(record)
    return _turn(record) if isinstance(record, TurnRecord) else _episode(record)


def _step(step: StepRecord) -> str:
    """Without the prompt, which is long, and the same in all."""
    said = [message for message in step.context if message.role != "system"]
    outcome = "; ".join(filter(None, (step.outcome, step.error)))
    return (
        f"Dialogue {step.dialogue_id}, against its log: {outcome}\n{describe_messages(said)}\n"
        f"The model:\n{describe_messages([step.written])}\n"
        f"The log:\n{describe_messages([step.logged])}"
    )


def _episode(episode: EpisodeRecord) -> str:
    problem, marks = episode.problem, episode.marks
    title = f"{problem.environment}, level {problem.level}, problem {problem.index}"
    title += f", trial {episode.trial + 1}" * bool(episode.trial)
    if marks is None:
        outcome = f"the {episode.fault} failed: {episode.error}"
        return f"{title}: {outcome}\n{describe_messages(episode.messages)}"
    messages = list(_blamed(episode.messages, marks.step))
    end = len(messages) if marks.step is None else marks.step + 1 + _AFTERMATH
    chat = describe_messages(messages[:end])
    if left := messages[end:]:
        chat += f"\n{'':11}And {len(left)} more messages, which --json has."
    outcome = f"{marks.cause} ({episode.ending})" if marks.cause else "passed"
    return "\n".join([f"{title}: {outcome}", chat, *(f"  {detail}" for detail in marks.details)])


def _blamed(messages: Sequence[Message], step: int | None) -> Iterable[Message]:
    return (replace(m, reward=0, train=True) if at == step else m for at, m in enumerate(messages))


def _turn(turn: TurnRecord) -> str:
    outcome = turn.error or turn.unsupported or f"resemblance {turn.resemblance:.2f}"
    if turn.contribution:
        outcome = f"judged {'valid' if turn.contribution.valid else 'not valid'}; {outcome}"
    return (
        f"Dialogue {turn.dialogue_id}: {outcome}\n{describe_messages(turn.context)}\n"
        f"The model:\n{describe_messages([turn.written])}\n"
        f"The shop's agent:\n{describe_messages([turn.human])}"
    )


COMMANDS = (evaluate, evaluations, episodes, ablate.ablate, *promote.COMMANDS)
