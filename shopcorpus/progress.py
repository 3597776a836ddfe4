"""Progress bars, on stderr so that stdout holds only results."""

import multiprocessing
import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(
    what: str, items: Iterable[T] | None = None, *, total: int | None = None, unit: str = "rows"
) -> "tqdm[T]":
    """A bar to iterate over, or to advance with `update`. Quick work shows none."""
    # A log file cannot redraw a line, so it gets few of them.
    delay, interval = (0.5, 0.1) if sys.stderr.isatty() else (10, 30)
    return tqdm(  # type: ignore[return-value]
        items,
        desc=what,
        total=total,
        unit=f" {unit}",
        delay=delay,
        mininterval=interval,
        maxinterval=interval,
        leave=False,
        disable=multiprocessing.parent_process() is not None,  # A worker's parent shows the bar.
    )
