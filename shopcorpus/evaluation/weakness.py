"""Where a model fails. A cell has only a few problems, so each rate leans on its wider group."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from shopcorpus.evaluation.report import grouped
from shopcorpus.schemas.aim import Aim, Failures, WeakRule
from shopcorpus.schemas.corpus import Problem
from shopcorpus.schemas.evaluation import EpisodeRecord, Evaluation

_PRIOR = 4
"""The wider group counts as this many problems."""
_NOTABLE = 0.1
"""A rule is weak if its rate is this far above what its cells explain."""


class _Outcome(NamedTuple):
    problem: Problem
    failed: bool


def weaknesses(evaluation: Evaluation, episodes: Sequence[EpisodeRecord]) -> Aim:
    """An episode that the endpoint or the simulator lost says nothing of the model."""
    played = [_Outcome(e.problem, not e.marks.passed) for e in episodes if e.marks]
    overall = _shrunk(played, 0.5, weight=1)
    by_name = grouped((outcome.problem.environment, outcome) for outcome in played)
    environments = {name: _shrunk(by_name[name], overall.rate) for name in sorted(by_name)}
    levels: dict[str, dict[int, Failures]] = {name: {} for name in environments}
    for level, own in sorted(grouped((o.problem.level, o) for o in played).items()):
        # What the level adds to its environments' rates, judged on all of them together.
        expected = fmean(environments[o.problem.environment].rate for o in own)
        harder = _odds(_shrunk(own, expected).rate) / _odds(expected)
        for name, cell in grouped((o.problem.environment, o) for o in own).items():
            odds = _odds(environments[name].rate) * harder
            levels[name][level] = _shrunk(cell, odds / (1 + odds))
    rules = {}
    for rule, own in sorted(grouped((r, o) for o in played for r in o.problem.rules).items()):
        expected = fmean(levels[o.problem.environment][o.problem.level].rate for o in own)
        if (found := _shrunk(own, expected)).rate >= expected + _NOTABLE:
            names = tuple(sorted({o.problem.environment for o in own}))
            rules[rule] = WeakRule(failures=found, expected=round(expected, 4), environments=names)
    return Aim(
        model=evaluation.model,
        created_at=evaluation.created_at,
        evaluation=evaluation.id,
        seed=evaluation.problem_set.seed,
        overall=overall,
        environments=environments,
        levels=levels,
        rules=rules,
    )


def _shrunk(outcomes: Sequence[_Outcome], prior: float, weight: float = _PRIOR) -> Failures:
    failed = sum(outcome.failed for outcome in outcomes)
    rate = (failed + weight * prior) / (len(outcomes) + weight)
    return Failures(len(outcomes), failed, round(rate, 4))


def _odds(rate: float) -> float:
    rate = min(max(rate, 1e-4), 1 - 1e-4)
    return rate / (1 - rate)
