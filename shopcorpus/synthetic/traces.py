"""From coordinates to briefed episodes, and from the solver's episodes to ReAct traces."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from shopcorpus.knowledge_base.index import KnowledgeBase
from shopcorpus.schemas.corpus import Example, Passage
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.row import BuildReject, Row
from shopcorpus.synthetic.attempt import Attempt
from shopcorpus.synthetic.audit import draw, examine
from shopcorpus.synthetic.goal import UnsupportedError
from shopcorpus.synthetic.scenario import Coordinates, Scenario, World

log = logging.getLogger(__name__)


def scenarios(world: World, plan: Iterable[Coordinates]) -> Iterator[Scenario]:
    """Those that can be made, with a warning of each one that cannot."""
    for made in drawn(world, plan):
        if isinstance(made, Scenario):
            yield made
        else:
            log.warning("Skipped a %s problem: %s.", made.source, made.reason)


def drawn(world: World, plan: Iterable[Coordinates]) -> Iterator[Scenario | BuildReject]:
    """Those that the shop can support. At the end, it says why it could not support the rest."""
    unsupported: Counter[tuple[str, str]] = Counter()
    for at in plan:
        try:
            made = draw(world, at)
        except UnsupportedError as error:
            unsupported[at.environment, str(error)] += 1
        else:
            yield made if isinstance(made, Scenario) else _reject(at, made.fault)
    for (name, reason), amount in unsupported.items():
        log.warning("Skipped %d %s problems: %s.", amount, name, reason)


def _reject(at: Coordinates, fault: str) -> BuildReject:
    return BuildReject.of("audit", fault, at.environment, None, row_id=at.problem_id)


def begin(batch: Sequence[Scenario], knowledge: KnowledgeBase) -> list[Attempt]:
    """An episode on each, with knowledge chosen from the customer's opening alone."""
    selected = knowledge.select([Attempt(scenario).customer.opening for scenario in batch])
    return [Attempt(s, _agreeing(s, passages)) for s, passages in zip(batch, selected, strict=True)]


def _agreeing(scenario: Scenario, passages: list[Passage]) -> list[Passage]:
    """While any rule's values are drawn at random, the shop's policy text could contradict it."""
    if all(rule.entry.confirmed for rule in scenario.world.rulebook.rules.values() if rule.values):
        return passages
    return [passage for passage in passages if passage.kind != "policy"]


def solved(attempt: Attempt) -> Iterator[Row]:
    """A solver's finished episode as a problem and a trace, or why the audit discards it."""
    problem = attempt.scenario.problem
    if fault := examine(attempt).fault:
        yield _reject(attempt.scenario.at, fault)
        return
    yield problem
    yield Example(
        id=stable_id("solver", problem.id),
        origin="solver",
        split=problem.split,
        problem_id=problem.id,
        customer_id=problem.customer_id,
        reward=1.0,
        knowledge=tuple(passage.id for passage in attempt.passages),
        messages=tuple(attempt.messages),
    )
