"""Evaluating a model."""

from datetime import UTC, datetime
from pathlib import Path

from shopcorpus.errors import InputError
from shopcorpus.evaluation.policies import BASELINES
from shopcorpus.evaluation.report import Evaluation, report
from shopcorpus.pipeline.agents import open_agent
from shopcorpus.pipeline.arena import Arena
from shopcorpus.pipeline.world import environment_names
from shopcorpus.schemas.config import EvalConfig
from shopcorpus.synthetic.scenario import spread
from shopcorpus.synthetic.traces import scenarios
from shopcorpus.warehouse.workspace import Workspace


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
