"""Results that are kept between pages, so that none is worked out twice or waited for long."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

T = TypeVar("T")

_KEPT = 32


class Memo:
    def __init__(self) -> None:
        self._results: OrderedDict[Hashable, Future[Any]] = OrderedDict()
        self._lock = threading.Lock()

    @property
    def is_busy(self) -> bool:
        with self._lock:
            return not all(result.done() for result in self._results.values())

    def get(self, key: Hashable, work: Callable[[], T], patience: float | None) -> T | None:
        """None if it takes longer than `patience` seconds. The work then goes on by itself."""
        result = self._started(key, work)
        return self._taken(key, result) if wait([result], patience).done else None

    def wait(self, key: Hashable, work: Callable[[], T]) -> T:
        return self._taken(key, self._started(key, work))

    def _started(self, key: Hashable, work: Callable[[], T]) -> Future[T]:
        with self._lock:
            if key not in self._results:
                self._results[key] = Future()
                threading.Thread(target=_fill, args=(self._results[key], work), daemon=True).start()
            self._results.move_to_end(key)
            if len(self._results) > _KEPT:
                self._results.popitem(last=False)
            return self._results[key]

    def _taken(self, key: Hashable, result: Future[T]) -> T:
        if result.exception():  # It is shown once, and the next visit tries again.
            with self._lock:
                self._results.pop(key, None)
        return result.result()


def _fill(result: Future[T], work: Callable[[], T]) -> None:
    try:
        result.set_result(work())
    except Exception as error:
        result.set_exception(error)
