"""Two agents on the same problems. Only those on which they differ tell them apart."""

from collections.abc import Iterable, Mapping, Sequence
from math import sqrt
from statistics import NormalDist, fmean

from scipy.optimize import brentq
from scipy.special import bdtr

from shopcorpus.evaluation.intervals import Z, estimate
from shopcorpus.evaluation.report import grouped
from shopcorpus.schemas.evaluation import Comparison, EpisodeRecord

Scores = Mapping[str, float]
"""From 0 to 1, by problem or by dialogue."""


def passes(episodes: Iterable[EpisodeRecord]) -> Scores:
    """The share of each problem's trials that passed. A fault is neither a pass nor a failure."""
    return averaged((e.problem.id, e.marks.passed) for e in episodes if e.marks)


def averaged(scores: Iterable[tuple[str, float]]) -> Scores:
    return {unit: fmean(values) for unit, values in grouped(scores).items()}


def compare(ours: Scores, theirs: Scores) -> Comparison | None:
    """On the units that both have; None if there are none.

    The test is the exact sign test, which for passes and failures is McNemar's. The interval is
    Tango's, which for scores between 0 and 1 errs on the wide side.
    """
    if not (shared := [unit for unit in ours if unit in theirs]):
        return None
    gaps, n = [ours[unit] - theirs[unit] for unit in shared], len(shared)
    gains, drops = [gap for gap in gaps if gap > 0], [-gap for gap in gaps if gap < 0]
    won, lost, split = sum(gains), sum(drops), len(gains) + len(drops)
    low, high = _lowest(won, lost, n, Z), -_lowest(lost, won, n, Z)
    return Comparison(
        ours=fmean(ours[unit] for unit in shared),
        theirs=fmean(theirs[unit] for unit in shared),
        difference=estimate((won - lost) / n, low, high, n),
        wins=len(gains),
        losses=len(drops),
        p_better=float(bdtr(len(drops), split, 0.5)),
        p_worse=float(bdtr(len(gains), split, 0.5)),
        won=round(won, 6),
        lost=round(lost, 6),
    )


def lower_bound(found: Comparison, significance: float) -> float:
    """The least that a difference can be, with this chance of being wrong.

    Half a loss is added, since with whole counts the chance could otherwise be a little higher.
    """
    z = NormalDist().inv_cdf(1 - significance)
    return _lowest(found.won, found.lost + 0.5, found.difference.n, z)


def two_sided(found: Comparison) -> float:
    return min(1, 2 * found.p_better, 2 * found.p_worse)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them is what one test's would be."""
    adjusted, floor = list(p_values), 0.0
    for rank, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[at] = floor = max(floor, min(1, (len(p_values) - rank) * p_values[at]))
    return adjusted


def _lowest(won: float, lost: float, n: int, z: float) -> float:
    """The difference at which Tango's score statistic is z."""

    def excess(gap: float) -> float:
        b = (2 * n - won + lost) * gap - won - lost
        losing = (sqrt(max(0, b**2 + 8 * n * lost * gap * (1 - gap))) - b) / (4 * n)
        return won - lost - n * gap - z * sqrt(max(0, n * (2 * losing + gap * (1 - gap))))

    below = (won - lost) / n - 1e-9
    return float(brentq(excess, -1, below)) if below > -1 else -1.0
