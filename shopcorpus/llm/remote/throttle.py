"""How many requests may be under way: more while they succeed, half as many on an objection."""

import asyncio
import time
from collections import deque

_FIRST_LIMIT = 8


class Throttle:
    def __init__(self, ceiling: int) -> None:
        self._ceiling = ceiling
        self._limit = float(min(ceiling, _FIRST_LIMIT))
        self._lowered = 0.0
        self._paused_until = 0.0
        self._active = 0
        self._queue: deque[asyncio.Future[None]] = deque()

    async def __aenter__(self) -> float:
        """Wait for a place. Gives the time at which the request goes out."""
        if self._queue or self._active >= int(self._limit):
            self._queue.append(place := asyncio.get_running_loop().create_future())
        else:
            place = None
            self._active += 1
        try:
            if place:
                await place
            while (left := self._paused_until - time.monotonic()) > 0:
                await asyncio.sleep(left)
        except asyncio.CancelledError:
            if place is None or not place.cancelled():
                await self.__aexit__()
            raise
        return time.monotonic()

    async def __aexit__(self, *_: object) -> None:
        self._active -= 1
        while self._queue and self._active < int(self._limit):
            if not (place := self._queue.popleft()).cancelled():
                self._active += 1
                place.set_result(None)

    def succeeded(self) -> None:
        """The limit doubles with each round until the first objection, and then grows by one."""
        if self._queue:  # Otherwise it was not tried.
            step = 1 / self._limit if self._lowered else 1
            self._limit = min(self._ceiling, self._limit + step)

    def objected(self, sent: float, wait: float) -> None:
        """All that were sent before the limit was last lowered are one objection."""
        now = time.monotonic()
        self._paused_until = max(self._paused_until, now + wait)
        if sent >= self._lowered:
            self._limit, self._lowered = max(1.0, self._limit / 2), now
