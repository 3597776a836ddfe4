"""Where RL plays its episodes: the version's shop, under today's rules."""

from collections.abc import Sequence

from shopcorpus.agent.agent import Agent
from shopcorpus.agent.media import media_steps
from shopcorpus.agent.prompt import Prompt
from shopcorpus.llm.request import Engine
from shopcorpus.schemas.config import TrainConfig
from shopcorpus.schemas.ids import stable_id
from shopcorpus.synthetic.arena import Arena
from shopcorpus.synthetic.attempt import Attempt
from shopcorpus.synthetic.scenario import Scenario
from shopcorpus.synthetic.world import environment_names
from shopcorpus.training.rl import Ground
from shopcorpus.training.version_recipe import recipe
from shopcorpus.warehouse.models import read_record
from shopcorpus.warehouse.snapshot import Snapshot
from shopcorpus.warehouse.workspace import Workspace


def open_ground(workspace: Workspace, snapshot: Snapshot, config: TrainConfig) -> Ground:
    arena, settings = Arena(workspace, snapshot), workspace.config
    # The agent's other steps rewrite the context, and an episode must be one sequence of tokens.
    steps = media_steps(
        settings.agent.steps, settings.media, workspace.root, lambda: arena.world.shop.catalog
    )
    prompt = Prompt(config.profile, config.knowledge)

    def play(scenarios: Sequence[Scenario], seeds: Sequence[int], engine: Engine) -> list[Attempt]:
        attempts = arena.begin(scenarios)
        for attempt, seed in zip(attempts, seeds, strict=True):
            attempt.seed = seed
        arena.resume(attempts, Agent(engine, prompt, steps, settings.agent).policy)
        return attempts

    parent = read_record(workspace.models.locate(config.model))
    reached = parent.training.levels if parent else {}
    names = environment_names(workspace, config.environments)
    return Ground(
        arena.world,
        stable_id(list(recipe(workspace, arena.world))),
        {name: reached.get(name, (0,))[-1] for name in names},
        # Neither a build nor the run that made the base has had these problems.
        int(stable_id("rl", config.seed, parent and parent.name)[:12], 16),
        settings.agent.max_tokens,
        play,
    )
