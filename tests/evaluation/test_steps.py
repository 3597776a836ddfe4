import json
import shutil

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from shopcorpus.agent.prompt import Prompt
from shopcorpus.cli import cli
from shopcorpus.cycle import aiming
from shopcorpus.cycle.stages import STAGES, Cycle
from shopcorpus.dashboard.report import write_report
from shopcorpus.erasure import erase
from shopcorpus.errors import CheckError, InputError
from shopcorpus.evaluation import steps
from shopcorpus.evaluation.comparison import compare
from shopcorpus.evaluation.evaluating import evaluate
from shopcorpus.evaluation.gate import Contest
from shopcorpus.evaluation.promoting import promote
from shopcorpus.schemas.config.models import ModelConfig
from shopcorpus.schemas.corpus import Example
from shopcorpus.tasks.artifacts import summaries
from shopcorpus.training.real_steps import real_steps
from shopcorpus.training.version_recipe import rows_of
from shopcorpus.warehouse.workspace import Workspace
from tests.evaluation import boxes

MODELS = "right", "also-right", "sloppy", "eager", "mute", "short", "down"


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    return boxes.built(tmp_path_factory.mktemp("logged"))


@pytest.fixture
def bot(logged, tmp_path, endpoint):
    """With models of known habits. `sloppy` gets the odd boxes wrong."""

    def answer(text, _):
        model = endpoint.bodies[-1]["model"]
        box = int(text.rpartition(" ")[2]) if "my plan is" in text else None
        if box and model in ("short", "down"):
            why = "This model's maximum context length is 8." if model == "short" else "No."
            return endpoint.refuses(400, why) if box % 2 else endpoint.says(content="Sorry.")
        if model == "eager" or (box and model != "mute"):
            made = (box or 0) // 2 * 2 if model == "sloppy" else box
            return endpoint.says(tool_calls=[boxes.call(made)])
        return endpoint.says(content="I see.")

    endpoint.answer = answer
    endpoint.cards = [{"id": name, "owned_by": "tests"} for name in MODELS]
    workspace = Workspace.open(shutil.copytree(logged.root, tmp_path / "bot"))
    models = {name: ModelConfig(url=endpoint.url, model=name) for name in MODELS}
    return Workspace(workspace.root, replace(workspace.config, models=models))


def run(workspace, *arguments):
    return CliRunner().invoke(cli, ["-C", str(workspace.root), *map(str, arguments)]).stdout


def evaluated(workspace, model, **settings):
    return evaluate(workspace, model, "latest", replace(workspace.config.eval, **settings))


def shares(result):
    found = result.steps
    return found.by_name.value, found.with_arguments.value, found.needless_calls.value


def test_models_of_known_habits_get_their_shares_with_no_problem_and_no_judge(bot):
    expected = {"solver": (1, 1, 0), "refuser": (0, 0, 0), "right": (1, 1, 0), "eager": (1, 1, 1)}
    results = {model: evaluated(bot, model) for model in expected}
    assert {model: shares(result) for model, result in results.items()} == expected
    result = evaluated(bot, "sloppy")
    made = [c for step in bot.evaluations.steps(result) for c in step.logged.calls]
    even = sum(call.arguments["box"] % 2 == 0 for call in made) / len(made)
    assert 0 < even < 1
    assert shares(result) == (1, pytest.approx(even, abs=1e-6), 0)
    assert result.steps.replies == 2 * result.steps.needless_calls.n == 2 * result.steps.calls
    assert (result.problems, result.pass_rate, result.figures) == (0, None, None)
    assert {r.problem_set.id for r in results.values()} == {result.steps.id}


def test_the_model_is_shown_a_held_out_training_row_up_to_the_step(bot, endpoint):
    result = evaluated(bot, "right", steps=6)
    version = bot.warehouse.at(bot.warehouse.version())
    rows = rows_of(bot, version, Prompt("full", knowledge=True))
    held_out = (row for e in version.rows(Example) if e.split == "test" for row in rows.dialogue(e))
    chats = [[m["content"] for m in row["messages"]] for row in held_out]
    assert (len(endpoint.bodies), result.steps.calls) == (6, 3)
    for body in endpoint.bodies:
        shown = [message["content"] or "" for message in body["messages"]]
        assert any(chat[: len(shown)] == shown and chat != shown for chat in chats)
        assert (shown[0], body["tools"]) == (boxes.PROMPT, boxes.TOOLS)


def test_a_bad_step_one_with_no_loss_and_a_look_up_of_ours_are_no_standard(logged):
    version = logged.warehouse.head()
    rows = rows_of(logged, version, Prompt("full", knowledge=True))
    example = next(e for e in version.rows(Example) if len(list(real_steps(e, rows))) == 3)

    def left(at, **changes):
        messages = list(example.messages)
        messages[at] = replace(messages[at], **changes)
        found = list(real_steps(replace(example, messages=tuple(messages)), rows))
        assert not any(m.reward is not None for step in found for m in step.context)
        return [len(step.context) for step in found]

    assert left(2, reward=0.0) == left(2, train=False) == [4, 6]
    assert left(5, observation="executed") == [2, 6]


def test_too_long_a_dialogue_is_a_miss_and_an_endpoints_error_is_not(bot):
    short, down = evaluated(bot, "short"), evaluated(bot, "down")
    lost = down.steps.faults
    assert (short.reliable, short.steps.outcomes["no answer"]) == (True, lost)
    assert "too long for the model" in short.warnings[0]
    assert (down.reliable, down.steps.calls) == (False, short.steps.calls - lost)
    assert f"{lost} of {lost} shown" in run(bot, "episodes", "--faults", "-n", 0)
    with pytest.raises(CheckError, match="Nothing was decided"):
        promote(bot, "down")


def test_the_figures_and_the_misses_can_be_read_everywhere(bot, add_model, tmp_path):
    add_model(bot, "sloppy", [])
    evaluated(bot, "right")
    result = evaluated(bot, "sloppy")
    assert "against its log: wrong arguments" in run(bot, "episodes")
    assert "0 of 0" in run(bot, "episodes", "right")
    for command in (["evaluations"], ["models"], ["models", "sloppy"]):
        assert "100% by name" in run(bot, *command)
        assert "matching the logs" in run(bot, *command)
    assert "not a verified outcome" in run(bot, "eval", "solver")
    assert json.loads(run(bot, "eval", "refuser", "--json"))["steps"]["by_name"]["value"] == 0
    ((_, artifact),) = summaries(bot, "evaluate", Cycle(evaluation=result))
    assert "needless calls" in artifact
    write_report(bot, tmp_path / "report")
    for kind in ("index", "models", "model-*", "evaluation-*", "step-*"):
        assert "not a verified outcome" in next(tmp_path.glob(f"report/{kind}.html")).read_text()
    pages = [page.read_text() for page in tmp_path.glob("report/evaluation-*.html")]
    assert all(steps.WITH_ARGUMENTS in page for page in pages)


def test_erasing_a_customer_takes_their_steps_and_cached_replies(bot, traces):
    result = evaluated(bot, "right")
    theirs = next(step for step in bot.evaluations.steps(result) if step.logged.calls)
    said = [theirs.context[-1].content]
    assert traces(bot.root / "evaluations", said)
    erase(bot, theirs.customer_id)
    left = {step.customer_id for step in bot.evaluations.steps(result)}
    assert left
    assert theirs.customer_id not in left
    assert not traces(bot.root, said)


def test_an_evaluation_from_before_there_were_steps_still_opens(copy):
    result = evaluated(copy, "solver", problems=1)
    folder = copy.root / "evaluations" / result.id
    summary = json.loads((folder / "summary.json").read_text())
    assert summary.pop("steps")["replies"]
    (folder / "summary.json").write_text(json.dumps(summary))
    (folder / "steps.jsonl").unlink()
    assert copy.evaluations.records() == [replace(result, steps=None)]
    assert "0 of 0" in run(copy, "episodes", "--steps")


def test_models_are_promoted_on_validation_steps_alone(bot):
    bot = bot.overridden("promotion", margin=0.2)
    order = "mute", "eager", "sloppy", "right", "eager", "sloppy", "also-right"
    decisions = [promote(bot, model) for model in order]
    assert [d.model for d in decisions if d.outcome == "promoted"] == [*order[2:4], "also-right"]
    assert f"less on {steps.REPLIES}" in decisions[4].reasons[0]
    assert f"less on {steps.WITH_ARGUMENTS}" in decisions[5].reasons[0]
    played = bot.evaluations.find(decisions[3].evaluations["candidate"])
    splits = {e.dialogue_id: e.split for e in bot.warehouse.head().rows(Example)}
    assert {splits[step.dialogue_id] for step in bot.evaluations.steps(played)} == {"validation"}


def test_a_cycle_goes_to_its_end_without_problems(bot):
    cycle = Cycle(version=bot.warehouse.version().id, model="right")
    for stage in ("evaluate", "promote", "aim"):
        cycle = STAGES[stage](bot, cycle)
    assert (shares(cycle.evaluation), cycle.decision.outcome) == ((1, 1, 0), "promoted")
    with pytest.raises(InputError, match="no problems"):
        aiming.aim(bot, "right")


def test_a_shops_problems_are_not_played_once_it_has_a_bot(copy, logged, endpoint):
    shutil.copytree(logged.root / "bot", copy.root / "bot")
    decision = promote(copy.overridden("eval", problems=1), endpoint.url)
    assert (decision.problems, bool(decision.steps)) == (None, True)


@pytest.mark.parametrize(("lost", "is_promoted"), [(0, True), (12, True), (40, False)])
def test_a_gain_on_problems_does_not_make_up_for_a_fall_past_the_margin(lost, is_promoted):
    def found(wins, losses):
        ours = {str(n): float(n >= losses) for n in range(300)}
        return compare(ours, {str(n): float(n < 300 - wins) for n in range(300)})

    contest = Contest(found(60, 0), steps={steps.BY_NAME: found(0, lost)})
    assert contest.ruling(0.05, 0.05).promote == is_promoted
