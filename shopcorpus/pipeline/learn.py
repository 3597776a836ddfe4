"""The stages that use a published version: export, train and evaluate."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from shopcorpus.agent.prompt import Prompt
from shopcorpus.errors import InputError
from shopcorpus.evaluation.policies import BASELINES
from shopcorpus.evaluation.report import Evaluation, report
from shopcorpus.llm.loading import require_train_extra
from shopcorpus.pipeline.agents import open_agent
from shopcorpus.pipeline.arena import Arena
from shopcorpus.pipeline.recipe import tools_of
from shopcorpus.pipeline.world import environment_names
from shopcorpus.schemas.config import EvalConfig, TrainConfig
from shopcorpus.schemas.corpus import Example, Problem
from shopcorpus.schemas.ids import Split
from shopcorpus.schemas.model import ModelRecord
from shopcorpus.synthetic.scenario import spread
from shopcorpus.synthetic.traces import scenarios
from shopcorpus.training.export import Form, write_export
from shopcorpus.training.rows import Rows
from shopcorpus.warehouse import models
from shopcorpus.warehouse.snapshot import Snapshot
from shopcorpus.warehouse.workspace import Workspace


def export(workspace: Workspace, version: str, form: Form, folder: Path) -> dict[Split, int]:
    found = workspace.warehouse.version(version)
    return write_export(workspace, found, tools_of(workspace.warehouse.at(found)), form, folder)


def train(
    workspace: Workspace,
    version: str,
    config: TrainConfig,
    name: str | None = None,
) -> ModelRecord:
    found = workspace.warehouse.version(version)
    environment_names(workspace, config.environments)
    snapshot = workspace.warehouse.at(found)
    examples = list(_selected(snapshot, config))
    if not examples:
        raise InputError(
            f"No train example of {found.id} has such an origin, environment and level."
        )
    require_train_extra()
    from shopcorpus.training.sft import train_sft

    name = name or workspace.models.next_name("sft")
    with workspace.models.adding(name) as folder:
        prompt = Prompt(config.profile, config.knowledge)
        rows = Rows(prompt, tools_of(snapshot), workspace.config)
        base = workspace.models.locate(config.model)
        record = ModelRecord(
            training=train_sft(examples, config, rows, base, folder),
            format=models.FORMAT,
            name=name,
            created_at=datetime.now(UTC),
            version=found.id,
            settings=config,
        )
        models.write_record(folder, record)
    return record


def _selected(snapshot: Snapshot, config: TrainConfig) -> Iterator[Example]:
    problems = {
        problem.id
        for problem in snapshot.rows(Problem)
        if problem.environment in (config.environments or [problem.environment])
        and problem.level in (config.levels or [problem.level])
        # Without its rules in the prompt, such a trace would teach a model to invent their values.
        and (config.knowledge or not problem.rules)
    }
    logs_too = not config.environments and not config.levels
    for example in snapshot.rows(Example):
        wanted = example.problem_id in problems if example.problem_id else logs_too
        if (
            wanted
            and example.split == "train"
            and example.origin in (config.origins or [example.origin])
        ):
            yield example


def evaluate(
    workspace: Workspace,
    model: str,
    version: str,
    config: EvalConfig,
    **prompt: object,
) -> Evaluation:
    """Play test problems in the version's shop, under today's rules."""
    found = workspace.warehouse.version(version)
    arena = Arena(workspace, workspace.warehouse.at(found))
    world = arena.world
    names = environment_names(workspace, config.environments)
    problems = list(
        scenarios(world, spread(config.problems, found.seed, "test", names, config.levels))
    )
    if not problems:
        raise InputError(f"Version {found.id} has no catalog that test problems can be made from.")
    if model in BASELINES:
        attempts = arena.play(problems, BASELINES[model]())
    else:
        with open_agent(workspace, model, **prompt) as agent:
            attempts = arena.play(problems, agent.policy)
    file = f"{Path(model).name}-{datetime.now(UTC):%Y%m%dT%H%M%S}.jsonl"
    return report(model, found.id, attempts, workspace.root / "evaluations" / file)
