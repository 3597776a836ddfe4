"""Caches that hold real details, and so can all be emptied at once."""

from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakValueDictionary

K = TypeVar("K")
V = TypeVar("V")


class Memo(dict[K, V]):
    """A bounded cache of a function. A hit is a plain look-up, half the cost of `lru_cache`."""

    def __init__(self, function: Callable[[K], V], size: int = 100_000) -> None:
        self._function = function
        self._size = size
        _MEMOS[id(self)] = self

    def __missing__(self, key: K) -> V:
        value = self._function(key)
        if len(self) >= self._size:
            self.clear()
        if not isinstance(key, str) or len(key) <= (80 if key.isascii() else 24):
            self[key] = value
        return value


_MEMOS: WeakValueDictionary[int, Memo[Any, Any]] = WeakValueDictionary()


def forget() -> None:
    """Empty every `Memo` in this process."""
    for reference in _MEMOS.valuerefs():
        if memo := reference():
            memo.clear()
