"""Workers that are processes of this machine."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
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
        return self._pool.submit(_run, packed).result


_starts: list[Callable[[], Any]] = []


def _begin(start: Callable[[], Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent winds the pool down.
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
