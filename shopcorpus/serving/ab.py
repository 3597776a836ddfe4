"""The result of splitting customers between two models.

The unit that was assigned is the unit of evidence. Each counts once, by the share of its
conversations that had an outcome, so a customer with a hundred chats weighs as much as any other.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime

from scipy.special import bdtr

from shopcorpus.evaluation.intervals import difference, share
from shopcorpus.schemas.evaluation import Estimate
from shopcorpus.schemas.row import Record
from shopcorpus.serving.journal import Journal, Unit
from shopcorpus.serving.lineup import Trial

OUTCOMES = ("handed_off", "blocked", "failed", "liked", "resolved")
FEWEST_UNITS = 100
"""In each arm. Even then, an interval can reach 14 points to either side."""
_SPLIT_ALARM = 0.001


class Side(Record, frozen=True):
    model: str
    units: int
    conversations: int


class Outcome(Record, frozen=True):
    """None where no client has told of it."""

    a: Estimate | None
    b: Estimate | None
    difference: Estimate | None
    """b less a."""


class Result(Record, kw_only=True, frozen=True):
    a: Side
    b: Side
    share: float
    """Of the units, that were meant for b."""
    last_turn_at: datetime
    outcomes: dict[str, Outcome]
    warnings: tuple[str, ...]


class Report(Record, frozen=True):
    tests: tuple[Result, ...]
    """The one with the latest turn comes first."""


def report(journal: Journal) -> Report:
    return Report(tuple(result(*trial) for trial in journal.trials()))


def result(trial: Trial, last_turn_at: datetime, units: Sequence[Unit]) -> Result:
    a, b = ([unit for unit in units if unit.arm == arm] for arm in "ab")
    outcomes = {name: _outcome(_rate(a, name), _rate(b, name)) for name in OUTCOMES}
    return Result(
        a=Side(trial.a, len(a), sum(unit.conversations for unit in a)),
        b=Side(trial.b, len(b), sum(unit.conversations for unit in b)),
        share=trial.share,
        last_turn_at=last_turn_at,
        outcomes=outcomes,
        warnings=tuple(_warnings(trial, len(a), len(b), outcomes)),
    )


def _rate(units: Sequence[Unit], outcome: str) -> Estimate | None:
    known = [(value, 1) for unit in units if (value := getattr(unit, outcome)) is not None]
    return share(known) if known else None


def _outcome(a: Estimate | None, b: Estimate | None) -> Outcome:
    return Outcome(a, b, difference(b, a) if a and b else None)


def _warnings(trial: Trial, a: int, b: int, outcomes: dict[str, Outcome]) -> Iterator[str]:
    if 2 * min(bdtr(b, a + b, trial.share), bdtr(a, a + b, 1 - trial.share)) < _SPLIT_ALARM:
        yield (
            f"{trial.b} got {b / (a + b):.1%} of the units and not {trial.share:.1%}, which chance "
            "does not explain. The arms may not be alike: a client may retry one model's failures "
            "as new conversations."
        )
    few = [
        name
        for name, found in outcomes.items()
        if (found.a or found.b)
        and min(side.n if side else 0 for side in (found.a, found.b)) < FEWEST_UNITS
    ]
    if few:
        yield (
            f"Too few data for {', '.join(few)}: an arm has under {FEWEST_UNITS} units, so only "
            "a large difference can show."
        )
