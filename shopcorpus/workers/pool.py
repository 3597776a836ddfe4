"""Workers that are processes of this machine."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import cache
from multiprocessing import resource_tracker
from typing import Any, Self

from shopcorpus.errors import InputError
from shopcorpus.workers.shards import W, Workers, perform


class Pool(Workers[W]):
    def __init__(self, count: int, start: Callable[[], W]) -> None:
        self.count = count
        # Forking is not safe once LanceDB or Polars has started threads.
        context = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(count, context, _begin, (start,))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        if isinstance(error, BrokenProcessPool):
            raise InputError(
                "A worker process died, perhaps for lack of memory. Set build.workers lower."
            ) from error

    def submit(self, packed: bytes) -> Callable[[], bytes]:
        with out_of_earshot():  # The pool starts its processes as it needs them.
            return self._pool.submit(_run, packed).result


@contextmanager
def out_of_earshot() -> Iterator[None]:
    """Threads and processes that start in here never get Ctrl-C: the parent winds them down."""
    resource_tracker.ensure_running()  # Starting it would unblock the signal.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


_starts: list[Callable[[], Any]] = []


def _begin(start: Callable[[], Any]) -> None:
    threading.Thread(target=_die_with_parent, daemon=True).start()
    # Called at the first shard, where an error reaches the parent with its message.
    _starts.append(cache(start))


def _run(packed: bytes) -> bytes:
    return perform(_starts[0](), packed)


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
