"""Training a model on a published version."""

from collections.abc import Iterator
from datetime import UTC, datetime

from shopcorpus.agent.prompt import Prompt
from shopcorpus.errors import InputError
from shopcorpus.llm.loading import require_train_extra
from shopcorpus.pipeline.recipe import rows_of
from shopcorpus.pipeline.world import environment_names
from shopcorpus.schemas.config import TrainConfig
from shopcorpus.schemas.corpus import Example, Problem
from shopcorpus.schemas.model import ModelRecord
from shopcorpus.warehouse import models
from shopcorpus.warehouse.snapshot import Snapshot
from shopcorpus.warehouse.workspace import Workspace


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
        rows = rows_of(workspace, snapshot, prompt)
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
