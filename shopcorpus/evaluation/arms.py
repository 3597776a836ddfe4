"""The arms of an ablation. Each differs from the reference in one respect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import get_args

from msgspec.structs import replace

from shopcorpus.errors import InputError, nearest
from shopcorpus.schemas.config import AgentConfig
from shopcorpus.schemas.config.agent import StepName, Strategy
from shopcorpus.schemas.evaluation import Marker

REFERENCE, TRANSFER = "all", "transfer"
NO_MEMORY = (
    "long_term_memory has no arm: a simulated customer comes only once, so there is nothing to "
    "remember."
)


@dataclass(frozen=True)
class Arm:
    name: str
    group: str
    training: Mapping[str, object] = field(default_factory=dict)
    """With none of these settings, it is the reference's model that plays."""
    agent: AgentConfig | None = None
    marker: Marker | None = None


def chosen(names: Sequence[str], agent: AgentConfig, category: str) -> list[Arm]:
    """By their own names, or by those of their groups. The reference is always there."""
    arms = _arms(agent, category)
    known = [REFERENCE, *(arm.name for arm in arms), *(arm.group for arm in arms)]
    for name in names:
        if name.endswith("long_term_memory"):
            raise InputError(NO_MEMORY)
        if name not in known:
            raise InputError(f"No arm `{name}`. Did you mean `{nearest(name, known)}`?")
    if (TRANSFER in names) != bool(category):
        raise InputError("The arm `transfer` and --category NAME go together. Give both.")
    if not (found := [arm for arm in arms if arm.name in names or arm.group in names]):
        raise InputError(f"`{REFERENCE}` is what the others are compared with. Name one of those.")
    return found


def _arms(agent: AgentConfig, category: str) -> list[Arm]:
    return [
        Arm("knowledge-only", "mindflow", {"tools": False, "marker": "none"}),
        Arm("plus-tools", "mindflow", {"marker": "none"}),
        Arm("plus-reward", "mindflow", {"tools": False}),
        Arm("marker-before-state", "marker", {"marker": "before-state"}),
        Arm("bad-marker", "marker", marker="bad"),
        Arm(TRANSFER, TRANSFER, {"without_category": category}),
        *(
            Arm(strategy, "agent", agent=replace(agent, strategy=strategy))
            for strategy in get_args(Strategy)
            if strategy != agent.strategy
        ),
        *(_switched(agent, step) for step in get_args(StepName) if step != "long_term_memory"),
    ]


def _switched(agent: AgentConfig, step: StepName) -> Arm:
    if step in agent.steps:
        rest = tuple(other for other in agent.steps if other != step)
        return Arm(f"without-{step}", "agent", agent=replace(agent, steps=rest))
    return Arm(f"with-{step}", "agent", agent=replace(agent, steps=(*agent.steps, step)))
