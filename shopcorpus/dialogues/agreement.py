"""How far a judge can be trusted: against itself, and against labels from elsewhere."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shopcorpus.schemas.row import Record

NEAR_CHANCE = 0.2
"""A kappa below this."""


class Agreement(Record, frozen=True):
    turns: int
    share: float
    kappa: float | None
    """Cohen's. None if the labels are all of one kind, which any constant judge could match."""
    interval: tuple[float, float] | None
    """Holds kappa with 95% probability, if the turns are independent."""

    @property
    def is_near_chance(self) -> bool:
        return self.interval is not None and self.interval[0] < NEAR_CHANCE


class Consistency(Record, frozen=True):
    share: float
    """How often two samples for one turn agree."""
    by_chance: float
    """How often two samples for different turns do."""

    @property
    def is_near_chance(self) -> bool:
        return self.share - self.by_chance <= NEAR_CHANCE * (1 - self.by_chance)


def agreement(pairs: Iterable[tuple[bool, bool]]) -> Agreement | None:
    """Of (label, verdict) pairs."""
    counts = Counter(pairs)
    if not (total := counts.total()):
        return None
    cells = np.array([counts[a, b] for a in (True, False) for b in (True, False)], float)
    share = float(cells[0] + cells[3]) / total
    if len({label for label, _ in counts}) < 2:
        return Agreement(total, share, None, None)
    # Jeffreys' posterior. A bootstrap would find no doubt at all in four turns out of four.
    draws = _kappa(np.random.default_rng(0).dirichlet(cells + 0.5, 4000).T)
    kappa, (low, high) = float(_kappa(cells / total)), np.quantile(draws, [0.025, 0.975])
    return Agreement(total, share, kappa, (min(kappa, float(low)), max(kappa, float(high))))


def consistency(tallies: Mapping[tuple[int, int], int]) -> Consistency | None:
    """From the number of turns that got each count of good and of bad votes."""
    alike = pairs = good = votes = 0
    for (yes, no), turns in tallies.items():
        alike += turns * (yes * (yes - 1) + no * (no - 1))
        pairs += turns * (yes + no) * (yes + no - 1)
        good, votes = good + turns * yes, votes + turns * (yes + no)
    if not pairs:
        return None
    return Consistency(alike / pairs, (good / votes) ** 2 + (1 - good / votes) ** 2)


def _kappa(cells: NDArray[np.float64]) -> Any:
    both, only_label, only_verdict, neither = cells
    labels, verdicts = both + only_label, both + only_verdict
    chance = labels * verdicts + (1 - labels) * (1 - verdicts)
    return (both + neither - chance) / (1 - chance)
