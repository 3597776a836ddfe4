"""Solver episodes as ReAct traces."""

from collections.abc import Sequence

from shopcorpus.agent.episode import Policy
from shopcorpus.agent.prompt import system_message
from shopcorpus.knowledge_base.index import KnowledgeBase
from shopcorpus.schemas.conversation import Message
from shopcorpus.schemas.corpus import Example, Passage
from shopcorpus.schemas.ids import stable_id
from shopcorpus.synthetic.problems import Attempt
from shopcorpus.synthetic.seat import Steps


def brief(attempts: Sequence[Attempt], shop: str, knowledge: KnowledgeBase) -> list[list[Passage]]:
    """Give each attempt its system message, chosen from the customer's opening alone."""
    selected = knowledge.select([attempt.customer.opening for attempt in attempts])
    for attempt, passages in zip(attempts, selected, strict=True):
        attempt.messages[0] = system_message(shop, passages)
    return selected


def solver_policy() -> Policy[Attempt]:
    solvers: dict[Attempt, Steps[None]] = {}

    def act(attempt: Attempt) -> Message:
        if attempt not in solvers:
            solvers[attempt] = attempt.solver()
        return next(solvers[attempt], Message("assistant", ""))

    return lambda attempts: [act(attempt) for attempt in attempts]


def trace(attempt: Attempt, passages: Sequence[Passage]) -> Example:
    problem = attempt.problem
    return Example(
        id=stable_id("solver", problem.id),
        origin="solver",
        split=problem.split,
        problem_id=problem.id,
        customer_id=problem.customer_id,
        reward=float(attempt.score().passed),
        knowledge=tuple(passage.id for passage in passages),
        messages=tuple(attempt.messages),
    )
