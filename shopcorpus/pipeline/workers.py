"""Spreading shards of work over processes, with results in the order of the shards."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from typing import Any, Generic, Self, TypeVar

from shopcorpus.errors import InputError

W = TypeVar("W")
S = TypeVar("S")
R = TypeVar("R")

MOST_WORKERS = 8
"""By default. Each holds the whole shop in memory."""


def cores() -> int:
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    return min(MOST_WORKERS, len(usable) if usable else os.cpu_count() or 1)


class Workers(Generic[W]):
    """Each process calls `start` once, and does all its work with what that returns."""

    def __init__(self, count: int, start: Callable[[], W]) -> None:
        self._count = count
        # Forking is not safe once LanceDB or Polars has started threads.
        context = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(count, context, _begin, (start,))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def map(self, work: Callable[[W, S], R], shards: Iterable[S]) -> Iterator[R]:
        """Only a few shards are ahead at a time, so memory does not grow with their number."""
        ahead: deque[Future[R]] = deque()
        try:
            for shard in shards:
                ahead.append(self._pool.submit(_run, work, shard))
                if len(ahead) > 4 * self._count:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()
        except BrokenProcessPool as error:
            raise InputError(
                "A worker process died, perhaps for lack of memory. Set build.workers lower."
            ) from error


_starts: list[Callable[[], Any]] = []


def _begin(start: Callable[[], Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent winds the pool down.
    threading.Thread(target=_die_with_parent, daemon=True).start()
    # Called at the first shard, where an error reaches the parent with its message.
    _starts.append(cache(start))


def _run(work: Callable[[Any, S], R], shard: S) -> R:
    return work(_starts[0](), shard)


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
