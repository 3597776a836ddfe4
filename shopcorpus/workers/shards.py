"""What all workers have in common: shards go out, and results come back in the same order."""

import pickle
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from itertools import islice
from typing import Any, Generic, TypeVar

from shopcorpus.workers.collector import rare_collections

W = TypeVar("W")
S = TypeVar("S")
R = TypeVar("R")

Route = Callable[[Any], AbstractContextManager[Callable[..., Any]]]
"""Takes a Dask client, and gives a function that submits `job.shard` with its arguments."""
ROUTE: ContextVar[Route | None] = ContextVar("route", default=None)
"""A flow sets it, so that a command without one need not import Prefect."""

_AHEAD = 4
"""Shards for each worker."""
_AHEAD_BYTES = 256 << 20


class Workers(ABC, Generic[W]):
    """Each does all its work with a `W` of its own. A shard may run twice, so it stores nothing."""

    count: int

    def map(self, work: Callable[[W, S], R], shards: Iterable[S]) -> Iterator[R]:
        """Only a few shards are ahead at a time, so memory does not grow with their number."""
        ahead: deque[tuple[Callable[[], bytes], int]] = deque()
        held = 0
        for shard in shards:
            packed = pickle.dumps((work, shard))
            ahead.append((self.submit(packed), len(packed)))
            held += len(packed)
            while len(ahead) > _AHEAD * max(1, self.count) or held > _AHEAD_BYTES:
                result, size = ahead.popleft()
                held -= size
                yield pickle.loads(result())
        while ahead:
            yield pickle.loads(ahead.popleft()[0]())

    @abstractmethod
    def submit(self, packed: bytes) -> Callable[[], bytes]:
        """Have a worker `perform` this. What is returned waits for the result."""


def perform(state: Any, packed: bytes) -> bytes:
    with rare_collections():
        work, shard = pickle.loads(packed)
        return pickle.dumps(work(state, shard))


def batches(items: Iterable[S], size: int) -> Iterator[list[S]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
