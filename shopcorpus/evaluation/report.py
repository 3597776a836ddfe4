"""Finished episodes, summed up."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import msgspec

from shopcorpus.schemas.row import Record
from shopcorpus.synthetic.attempt import Attempt
from shopcorpus.synthetic.reward import score


class Cell(Record, kw_only=True, frozen=True):
    environment: str
    level: int
    problems: int
    passed: int


class Evaluation(Record, kw_only=True, frozen=True):
    model: str
    version: str
    problems: int
    pass_rate: float
    mean_reward: float
    cells: tuple[Cell, ...]
    episodes: str
    """The JSON Lines file that holds every episode."""


def report(model: str, version: str, attempts: Sequence[Attempt], episodes: Path) -> Evaluation:
    scores = [score(attempt) for attempt in attempts]
    results: dict[tuple[str, int], list[bool]] = {}
    episodes.parent.mkdir(exist_ok=True)
    with episodes.open("wb") as file:
        for attempt, result in zip(attempts, scores, strict=True):
            problem = attempt.scenario.problem
            results.setdefault((problem.environment, problem.level), []).append(result.passed)
            row = {"problem": problem, "score": result, "ending": attempt.ending}
            file.write(msgspec.json.encode(row | {"messages": attempt.messages}) + b"\n")
    return Evaluation(
        model=model,
        version=version,
        problems=len(scores),
        pass_rate=fmean(result.passed for result in scores),
        mean_reward=round(fmean(result.total for result in scores), 4),
        cells=tuple(
            Cell(environment=name, level=level, problems=len(passes), passed=sum(passes))
            for (name, level), passes in sorted(results.items())
        ),
        episodes=str(episodes),
    )
