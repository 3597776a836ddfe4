"""The agent, put together from a workspace's settings."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from shopcorpus.agent.agent import Agent
from shopcorpus.agent.coaching import Coaching
from shopcorpus.agent.prompt import Prompt
from shopcorpus.agent.step import Step
from shopcorpus.llm.request import Engine
from shopcorpus.pipeline.engines import open_engine
from shopcorpus.schemas.config.agent import AgentConfig, StepName
from shopcorpus.warehouse.models import read_record
from shopcorpus.warehouse.workspace import Workspace


@dataclass(frozen=True)
class _Setup:
    """What a step may be made from."""

    workspace: Workspace
    settings: AgentConfig
    engine: Engine
    remember: bool
    stack: ExitStack
    """Closed with the agent."""


_STEPS: dict[StepName, Callable[[_Setup], Step | None]] = {}
"""Outermost first. None stands for a step that has nothing to work with."""


@contextmanager
def open_agent(
    workspace: Workspace,
    model: str,
    settings: AgentConfig | None = None,
    *,
    remember: bool = False,
    cache: bool = True,
    **overrides: object,
) -> Iterator[Agent]:
    """`overrides` replace fields of the prompt that the model would be given.

    Long-term memory is read and written only with `remember`, since it makes one conversation
    depend on another.
    """
    settings = settings or workspace.config.agent
    # A model that we did not train has never seen our tools, so it needs their schemas.
    prompt = Prompt("full", knowledge=True)
    if record := read_record(workspace.models.locate(model)):
        prompt = Prompt(record.settings.profile, record.settings.knowledge)
    with ExitStack() as stack:
        engine = stack.enter_context(open_engine(workspace, model, cache=cache))
        setup = _Setup(workspace, settings, engine, remember, stack)
        made = [make(setup) for name, make in _STEPS.items() if name in settings.steps]
        steps = [step for step in (*made, None if record else Coaching()) if step]
        yield Agent(engine, replace(prompt, **overrides), steps, settings)
