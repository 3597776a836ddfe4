"""The two built-in agents, which mark the ends of the scale."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from shopcorpus.agent.episode import Policy
from shopcorpus.schemas.conversation import Message
from shopcorpus.synthetic.attempt import Attempt, solver_policy

_SORRY = Message("assistant", "I'm sorry, I can't help with that.")


class Baseline(NamedTuple):
    policy: Callable[[], Policy[Attempt]]
    step: Callable[[Message], Message]
    """What it does at a real step, given the logged one."""


def _refuse(attempts: Sequence[Attempt]) -> list[Message]:
    return [_SORRY for _ in attempts]


BASELINES = {
    "solver": Baseline(solver_policy, lambda logged: logged),
    "refuser": Baseline(lambda: _refuse, lambda _: _SORRY),
}
