"""The agent, put together from a workspace's settings."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache as once

from msgspec.structs import replace

from shopcorpus.agent.agent import Agent
from shopcorpus.agent.coaching import Coaching
from shopcorpus.agent.media import media_steps
from shopcorpus.agent.prompt import Prompt
from shopcorpus.agent.step import Step
from shopcorpus.llm.request import Engine
from shopcorpus.pipeline.engines import open_engine
from shopcorpus.schemas.catalog import Product
from shopcorpus.schemas.config.agent import AgentConfig, StepName
from shopcorpus.shop.catalog import Catalog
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
    cache: bool


def _media(setup: _Setup) -> tuple[Step, Step]:
    """They go nearest the model, and are there in some form even when switched off."""
    workspace, names, config = setup.workspace, setup.settings.steps, setup.workspace.config.media
    products = once(lambda: Catalog(workspace.warehouse.head().rows(Product)))
    engine = None
    if "vision" in names and config.vision == "tool" and config.vision_model:
        opened = open_engine(workspace, config.vision_model, cache=setup.cache)
        engine = setup.stack.enter_context(opened)
    return media_steps(names, config, workspace.root, products, engine)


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
        setup = _Setup(workspace, settings, engine, remember, stack, cache)
        made = [make(setup) for name, make in _STEPS.items() if name in settings.steps]
        steps = [step for step in (*made, *_media(setup), None if record else Coaching()) if step]
        yield Agent(engine, replace(prompt, **overrides), steps, settings)
