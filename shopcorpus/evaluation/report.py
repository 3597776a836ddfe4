"""Finished episodes, summed up."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from math import comb
from typing import TypeVar

from shopcorpus.evaluation.intervals import mean, share
from shopcorpus.schemas.corpus import Problem
from shopcorpus.schemas.evaluation import (
    Cell,
    Contribution,
    EpisodeRecord,
    Estimate,
    Figures,
    Marks,
)

K = TypeVar("K")
T = TypeVar("T")


def figures(episodes: Sequence[EpisodeRecord]) -> Figures:
    """At least one must have had no fault. Every problem weighs the same, whatever it lost."""
    played = grouped((e.problem.id, e) for e in episodes if e.marks).values()
    problems = [trials[0].problem for trials in played]
    marked = [[e.marks for e in trials if e.marks] for trials in played]

    def rate(holds: Callable[[Marks], bool], units: Sequence[list[Marks]] = marked) -> Estimate:
        most = max(map(len, units))
        return share((most * sum(map(holds, unit)) / len(unit), most) for unit in units)

    def passing(key: Callable[[Problem], K]) -> dict[K, Estimate]:
        groups = grouped(zip(map(key, problems), marked, strict=True))
        return {name: rate(lambda m: m.passed, groups[name]) for name in sorted(groups)}  # type: ignore[type-var]

    def commonest(names: Callable[[Marks], Iterable[K]]) -> dict[K, Estimate]:
        counts = Counter(name for unit in marked for marks in unit for name in names(marks))
        return {name: rate(lambda m: name in names(m)) for name, _ in counts.most_common()}  # noqa: B023

    cells = passing(lambda problem: (problem.environment, problem.level))
    timed = [[e.latency for e in trials if e.latency is not None] for trials in played]
    return Figures(
        pass_k={1: rate(lambda m: m.passed)} | _pass_k(marked),
        environments=passing(lambda problem: problem.environment),
        levels=passing(lambda problem: problem.level),
        cells=tuple(Cell(environment=e, level=n, pass_rate=r) for (e, n), r in cells.items()),
        reward=mean(([m.reward for m in unit] for unit in marked), least=-1, most=1),
        key_answer=rate(lambda m: m.key_answer),
        database=rate(lambda m: m.database),
        combined=rate(lambda m: m.combined),
        hallucination=rate(lambda m: m.hallucination > 0),
        contribution=contribution([m.contribution for m in unit] for unit in marked),
        turns=mean([m.turns for m in unit] for unit in marked),
        extra_calls=mean([m.extra_calls for m in unit] for unit in marked),
        prompt_tokens=mean([e.prompt_tokens for e in trials] for trials in played),
        completion_tokens=mean([e.completion_tokens for e in trials] for trials in played),
        latency=mean(filter(None, timed)) if any(timed) else None,
        causes=commonest(lambda m: [m.cause] if m.cause else []),
        rules=commonest(lambda m: m.rules),
    )


def contribution(units: Iterable[Sequence[Contribution]]) -> Estimate:
    """The AI Contribution Ratio."""
    return share((sum(c.valid for c in u), sum(c.ai + c.human for c in u)) for u in units)


def grouped(pairs: Iterable[tuple[K, T]]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups


def _pass_k(marked: Sequence[list[Marks]]) -> dict[int, Estimate]:
    counts = [(sum(marks.passed for marks in unit), len(unit)) for unit in marked]
    return {
        k: share((comb(passed, k) / comb(n, k), 1) for passed, n in counts if n >= k)
        for k in range(2, max(map(len, marked)) + 1)
    }
