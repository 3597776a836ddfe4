"""95% intervals. Episodes on one problem are alike, so the problem is the unit of evidence."""

from collections.abc import Iterable, Sequence
from math import hypot, sqrt
from statistics import NormalDist, fmean, stdev

from scipy.special import stdtrit

from shopcorpus.schemas.evaluation import Estimate

Z = NormalDist().inv_cdf(0.975)


def share(units: Iterable[tuple[float, float]]) -> Estimate:
    """The sum of the parts over that of the wholes, from each unit's (part, whole).

    It is Wilson's interval on Korn and Graubard's effective sample size. That lies between one
    for each unit and one for each thing counted, so for units of one it is plain Wilson.
    """
    parts, wholes = zip(*units, strict=True)
    n, total = len(wholes), sum(wholes)
    rate = sum(parts) / total
    size = total**2 / sum(whole**2 for whole in wholes)
    if n > 1 and (spread := stdev(p - rate * w for p, w in zip(parts, wholes, strict=True))):
        variance = n * (spread * _t(n) / Z / total) ** 2
        size = max(size, min(total, rate * (1 - rate) / variance))
    centre = (rate * size + Z**2 / 2) / (size + Z**2)
    half = Z * sqrt(size * rate * (1 - rate) + Z**2 / 4) / (size + Z**2)
    return estimate(rate, max(0, centre - half), min(1, centre + half), n)


def mean(units: Iterable[Sequence[float]], least: float = 0, most: float | None = None) -> Estimate:
    """Student's interval on the units' own means, cut to what is possible."""
    means = [fmean(unit) for unit in units]
    n, value = len(means), fmean(means)
    if n < 2:
        return Estimate(value, None, None, n)
    half = _t(n) * stdev(means) / sqrt(n)
    high = value + half if most is None else min(most, value + half)
    return estimate(value, max(least, value - half), high, n)


def difference(ours: Estimate, theirs: Estimate) -> Estimate:
    """Of two shares of different units: Newcombe's interval, made from their own."""
    (our_fall, our_rise), (their_fall, their_rise) = map(_reach, (ours, theirs))
    gap = ours.value - theirs.value
    low, high = gap - hypot(our_fall, their_rise), gap + hypot(our_rise, their_fall)
    return estimate(gap, low, high, ours.n + theirs.n)


def estimate(value: float, low: float, high: float, n: int) -> Estimate:
    return Estimate(round(value, 6), round(float(low), 6), round(float(high), 6), n)


def _reach(found: Estimate) -> tuple[float, float]:
    if found.low is None or found.high is None:
        raise ValueError("the estimate has no interval")
    return found.value - found.low, found.high - found.value


def _t(n: int) -> float:
    return float(stdtrit(n - 1, 0.975))
