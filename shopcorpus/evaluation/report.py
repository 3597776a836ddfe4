"""Finished episodes, summed up."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import msgspec

from shopcorpus.schemas.row import Record
from shopcorpus.synthetic.problems import Attempt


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
    scores = [attempt.score() for attempt in attempts]
    results: dict[tuple[str, int], list[bool]] = {}
    episodes.parent.mkdir(exist_ok=True)
    with episodes.open("wb") as file:
        for attempt, score in zip(attempts, scores, strict=True):
            problem = attempt.problem
            results.setdefault((problem.environment, problem.level), []).append(score.passed)
            row = {"problem": problem, "score": score, "ending": attempt.ending}
            file.write(msgspec.json.encode(row | {"messages": attempt.messages}) + b"\n")
    return Evaluation(
        model=model,
        version=version,
        problems=len(scores),
        pass_rate=fmean(score.passed for score in scores),
        mean_reward=round(fmean(score.total for score in scores), 4),
        cells=tuple(
            Cell(environment=name, level=level, problems=len(passes), passed=sum(passes))
            for (name, level), passes in sorted(results.items())
        ),
        episodes=str(episodes),
    )
