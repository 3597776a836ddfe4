"""The two built-in agents, which mark the ends of the scale."""

from collections.abc import Callable, Sequence

from shopcorpus.agent.episode import Policy
from shopcorpus.schemas.conversation import Message
from shopcorpus.synthetic.attempt import Attempt, solver_policy


def _refuse(attempts: Sequence[Attempt]) -> list[Message]:
    return [Message("assistant", "I'm sorry, I can't help with that.") for _ in attempts]


BASELINES: dict[str, Callable[[], Policy[Attempt]]] = {
    "solver": solver_policy,
    "refuser": lambda: _refuse,
}
