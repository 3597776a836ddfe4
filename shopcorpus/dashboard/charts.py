"""A chart as data. `static/charts.js` hands it to Chart.js, which draws text only as text."""

from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from statistics import fmean
from typing import Literal

from shopcorpus.schemas.row import Record

LIBRARY = Path(str(files("chartkick") / "django/static/chartkick/Chart.bundle.js"))

_MOST_POINTS = 200


class Series(Record, frozen=True):
    name: str
    values: Sequence[float | None]
    at: Sequence[float] = ()
    """For a curve, the step of each value."""


class Chart(Record, frozen=True, omit_defaults=False):
    title: str
    kind: Literal["line", "columns", "curve", "stairs"]
    series: Sequence[Series]
    labels: Sequence[str] = ()
    """One for each value, unless the series are curves."""
    is_share: bool = False
    axis: str = ""


def curve(name: str, values: Sequence[float | None]) -> Series:
    """A value per step. A long run is drawn as the means of equal stretches."""
    size = -(-len(values) // _MOST_POINTS) or 1

    def points() -> Iterator[tuple[float, int]]:
        for start in range(0, len(values), size):
            if known := [value for value in values[start : start + size] if value is not None]:
                yield round(fmean(known), 5), min(start + size, len(values))

    found = list(points())
    return Series(name, [value for value, _ in found], [step for _, step in found])
