"""Ecom-RLVE's reward: the task, efficiency, and a penalty for invented ids."""

from collections.abc import Sequence

from shopcorpus.agent.episode import Episode
from shopcorpus.schemas.conversation import Message
from shopcorpus.schemas.row import Record
from shopcorpus.synthetic.reading import ids, mentions


class Score(Record, kw_only=True, frozen=True):
    passed: bool
    total: float
    task: float
    efficiency: float
    hallucination: float


def score(episode: Episode, task: float, wasted_turns: int, turn_budget: int) -> Score:
    efficiency = 1 - wasted_turns / turn_budget
    hallucination = _invented_share(episode.messages)
    valid = episode.ending == "customer left"
    return Score(
        passed=valid and task == 1 and hallucination == 0,
        total=round(0.75 * task + 0.15 * efficiency - 0.10 * hallucination, 6) if valid else -1,
        task=task,
        efficiency=efficiency,
        hallucination=hallucination,
    )


def _invented_share(messages: Sequence[Message]) -> float:
    shown = ""
    invented = []
    for message in messages:
        if message.role == "assistant":
            invented += [not mentions(shown, id_) for id_ in ids(message.content)]
        else:
            shown += "\n" + message.content
    return sum(invented) / len(invented) if invented else 0
