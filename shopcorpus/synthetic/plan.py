"""Which problems a build makes, in which order."""

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import cycle
from typing import TypeVar

from shopcorpus.schemas.ids import Split
from shopcorpus.synthetic.scenario import Coordinates

K = TypeVar("K")

_TENTHS: list[Split] = ["train"] * 8 + ["validation", "test"]  # type: ignore[assignment]


def plan(
    seed: int, environments: Mapping[str, float], levels: Mapping[int, float]
) -> Iterator[Coordinates]:
    """An endless series, of which any start has about these weights.

    Each split, environment and level counts its problems from 0, so other weights or a longer
    start change how many a cell has, and never which.
    """
    if not any(environments.values()) or not any(levels.values()):
        return
    splits = {split: _cells(seed, split, environments, levels) for split in _TENTHS}
    yield from (next(splits[split]) for split in cycle(_TENTHS))


def _cells(
    seed: int, split: Split, environments: Mapping[str, float], levels: Mapping[int, float]
) -> Iterator[Coordinates]:
    made: Counter[tuple[str, int]] = Counter()
    ladders = {name: _interleaved(levels) for name in environments}
    for name in _interleaved(environments):
        level = next(ladders[name])
        yield Coordinates(seed, split, name, level, made[name, level])
        made[name, level] += 1


def _interleaved(weights: Mapping[K, float]) -> Iterator[K]:
    """Sainte-Laguë's method: the next turn goes to whichever is furthest behind its share."""
    queue = [(0.5 / w, rank, 0, key) for rank, (key, w) in enumerate(weights.items()) if w]
    heapq.heapify(queue)
    while True:
        _, rank, turns, key = queue[0]
        yield key
        heapq.heapreplace(queue, ((turns + 1.5) / weights[key], rank, turns + 1, key))
