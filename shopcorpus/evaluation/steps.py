"""How often a model takes the logged step in held-out real dialogues. No call is carried out."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from shopcorpus.evaluation.comparison import averaged, compare
from shopcorpus.evaluation.intervals import share
from shopcorpus.evaluation.report import grouped
from shopcorpus.llm.request import Reply
from shopcorpus.schemas.corpus import Example
from shopcorpus.schemas.evaluation import Comparison, Estimate, RealSteps, StepRecord
from shopcorpus.schemas.ids import stable_id
from shopcorpus.training.real_steps import RealStep, real_steps
from shopcorpus.training.rows import Rows

ALL, BY_NAME, WITH_ARGUMENTS = "all steps", "calls by name", "calls with arguments"
REPLIES = "replies with no call"

_OF_A_KIND = 2
"""From one dialogue. More would tell less than those of another."""
_TOO_LONG = re.compile(r"model's window|context (length|window|size)|prompt is too long", re.I)


class _Figure(NamedTuple):
    counts: Callable[[StepRecord], bool]
    hits: tuple[str, ...]

    def scores(self, steps: Iterable[StepRecord]) -> Iterator[tuple[str, float]]:
        return ((s.dialogue_id, s.outcome in self.hits) for s in steps if self.counts(s))


_FIGURES = {
    ALL: _Figure(lambda _: True, ("match",)),
    BY_NAME: _Figure(lambda step: bool(step.logged.calls), ("match", "wrong arguments")),
    WITH_ARGUMENTS: _Figure(lambda step: bool(step.logged.calls), ("match",)),
    REPLIES: _Figure(lambda step: not step.logged.calls, ("match",)),
}
_NEEDLESS = _FIGURES[REPLIES]._replace(hits=("needless call",))


def chosen(examples: Iterable[Example], rows: Rows, amount: int) -> list[RealStep]:
    """Up to half are calls and half replies, from the first examples that have them."""
    left = {True: amount - amount // 2, False: amount // 2}
    steps = []
    for example in examples:
        own = sorted(real_steps(example, rows), key=lambda step: step.id)
        for is_call, kind in grouped((bool(step.logged.calls), step) for step in own).items():
            steps += (taken := kind[: min(_OF_A_KIND, left[is_call])])
            left[is_call] -= len(taken)
        if not any(left.values()):
            break
    return sorted(steps, key=lambda step: (step.example.id, len(step.context)))


def recorded(step: RealStep, reply: Reply) -> StepRecord:
    """To have no room for the dialogue is the model's own failure, not its endpoint's."""
    is_lost = bool(reply.error) and not _TOO_LONG.search(reply.error)
    return StepRecord(
        id=step.id,
        customer_id=step.owner,
        dialogue_id=str(step.example.dialogue_id),
        context=step.context,
        logged=step.logged,
        written=reply.message,
        outcome=None if is_lost else step.outcome(reply.message),
        fault="endpoint" if is_lost else None,
        error=reply.error,
    )


def summary(steps: Sequence[StepRecord]) -> RealSteps | None:
    """None if all were lost to faults."""
    if not (played := [step for step in steps if step.outcome]):
        return None

    def rate(figure: _Figure) -> Estimate | None:
        units = grouped(figure.scores(played)).values()
        return share((sum(unit), len(unit)) for unit in units) if units else None

    calls = sum(bool(step.logged.calls) for step in played)
    return RealSteps(
        id=stable_id([(step.id, step.logged.calls) for step in steps]),
        dialogues=len({step.dialogue_id for step in played}),
        calls=calls,
        replies=len(played) - calls,
        by_name=rate(_FIGURES[BY_NAME]),
        with_arguments=rate(_FIGURES[WITH_ARGUMENTS]),
        needless_calls=rate(_NEEDLESS),
        outcomes=dict(Counter(step.outcome for step in played if step.outcome).most_common()),
        faults=len(steps) - len(played),
    )


def compared(ours: Iterable[StepRecord], theirs: Iterable[StepRecord]) -> dict[str, Comparison]:
    """By dialogue, over the steps that neither side lost to a fault. Higher is better in each."""
    rival = {step.id: step for step in theirs if step.outcome}
    mine = [step for step in ours if step.outcome and step.id in rival]
    sides = mine, [rival[step.id] for step in mine]
    found = {n: compare(*(averaged(f.scores(s)) for s in sides)) for n, f in _FIGURES.items()}
    return {name: comparison for name, comparison in found.items() if comparison}
