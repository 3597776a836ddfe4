"""Which problems a build makes, in which order."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import count, cycle
from typing import TypeVar

from shopcorpus.schemas.ids import Split
from shopcorpus.synthetic.scenario import Coordinates

K = TypeVar("K")

_TENTHS: list[Split] = ["train"] * 8 + ["validation", "test"]  # type: ignore[assignment]


def plan(
    seed: int,
    environments: Mapping[str, float],
    levels: Mapping[int, float],
    aimed: Iterator[Coordinates] | None = None,
    share: float = 0.0,
) -> Iterator[Coordinates]:
    """An endless series, of which any start has about these weights.

    `aimed` takes this share of the train split's turns, and leaves the other splits as they are.
    """
    if not any(environments.values()) or not any(levels.values()):
        return
    ladders = dict.fromkeys(environments, levels)
    splits = {split: series(seed, split, environments, ladders) for split in _TENTHS}
    if aimed:
        shares = {splits["train"]: 1 - share, aimed: share}
        splits["train"] = map(next, _interleaved(shares))
    yield from (next(splits[split]) for split in cycle(_TENTHS))


def series(
    seed: int,
    split: Split,
    environments: Mapping[str, float],
    levels: Mapping[str, Mapping[int, float]],
    keeps: Callable[[Coordinates], bool] | None = None,
) -> Iterator[Coordinates]:
    """One split's problems, with each environment's own weights for the levels.

    Each environment and level counts its problems from 0, so other weights or a longer start
    change how many a cell has, and never which.
    """
    indexes: dict[tuple[str, int], Iterator[int]] = defaultdict(count)
    ladders = {name: _interleaved(levels[name]) for name in environments}
    for name in _interleaved(environments):
        level = next(ladders[name])
        cell = (Coordinates(seed, split, name, level, index) for index in indexes[name, level])
        yield next(filter(keeps, cell))


def _interleaved(weights: Mapping[K, float]) -> Iterator[K]:
    """Sainte-Laguë's method: the next turn goes to whichever is furthest behind its share."""
    queue = [(0.5 / w, rank, 0, key) for rank, (key, w) in enumerate(weights.items()) if w]
    heapq.heapify(queue)
    while True:
        _, rank, turns, key = queue[0]
        yield key
        heapq.heapreplace(queue, ((turns + 1.5) / weights[key], rank, turns + 1, key))
