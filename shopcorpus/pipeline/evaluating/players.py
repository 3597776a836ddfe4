"""Who sits an exam: a model as an agent, or one of the two built-in ones."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import nan

from msgspec.structs import replace

from shopcorpus.agent.agent import Agent
from shopcorpus.agent.episode import Policy
from shopcorpus.errors import InputError
from shopcorpus.evaluation.policies import BASELINES
from shopcorpus.llm.request import Engine, Reply, Request
from shopcorpus.pipeline.agents import open_agent
from shopcorpus.schemas.config import AgentConfig
from shopcorpus.schemas.evaluation import Marker, Subject
from shopcorpus.synthetic.attempt import Attempt
from shopcorpus.warehouse.models import read_record
from shopcorpus.warehouse.workspace import Workspace


@dataclass(frozen=True)
class Entrant:
    model: str
    agent: AgentConfig | None = None
    """None for the workspace's settings."""
    marker: Marker | None = None
    prompt: Mapping[str, object] = field(default_factory=dict)
    """Fields of the prompt, in place of those that the model would be given."""
    cache: bool = True


@dataclass(frozen=True)
class Player:
    subject: Subject
    policy: Policy[Attempt]
    agent: Agent | None = None


@contextmanager
def open_player(workspace: Workspace, entrant: Entrant, shop: Workspace) -> Iterator[Player]:
    model, marker = entrant.model, entrant.marker
    if model in BASELINES:
        if marker:
            raise InputError(f"`{model}` is built in and reads no marker. Name a model.")
        yield Player(Subject(identity=model), BASELINES[model]())
        return
    record = read_record(workspace.models.locate(model))
    if marker and record and record.settings.marker == "none":
        raise InputError(f"{model} was trained without markers. Leave out --marker.")
    # The agent's steps must know the tools as the exam's shop names them.
    files = tuple(str(shop.root / file) for file in shop.config.tools.files)
    config = replace(workspace.config, tools=replace(shop.config.tools, files=files))
    settings = entrant.agent or config.agent
    home, cache = Workspace(workspace.root, config), entrant.cache
    with open_agent(home, model, settings, cache=cache, **entrant.prompt) as agent:  # type: ignore[arg-type]
        agent.engine = _Examined(agent.engine, marker)
        subject = Subject(
            identity=agent.engine.identity,
            agent=settings,
            profile=agent.prompt.profile,
            knowledge=agent.prompt.knowledge,
            marker=marker,
        )
        yield Player(subject, agent.policy, agent)


class _Examined:
    """An engine that is given a marker, and whose cached replies cannot pass for quick ones."""

    def __init__(self, engine: Engine, marker: Marker | None) -> None:
        self.identity = engine.identity
        self._engine, self._marker = engine, marker

    def complete(self, requests: Sequence[Request]) -> list[Reply]:
        replies = self._engine.complete([replace(r, marker=self._marker) for r in requests])
        # One such reply makes its whole episode's time unknown.
        return [replace(reply, seconds=nan) if reply.cached else reply for reply in replies]
