"""Locks across hosts. A lease is an object that its process rewrites for as long as it lives.

Each side writes its own lease before it lists the others', so two cannot miss each other. Age is
told by the server's clock. Renewing a lease and breaking it are both conditional writes, so only
one of them succeeds, and a process that was merely slow finds out at its next write.
"""

import logging
import os
import random
import threading
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from shopcorpus.errors import InputError
from shopcorpus.warehouse.bucket.client import Bucket, Stored

log = logging.getLogger(__name__)

SECONDS = 60.0
"""How long a killed process stays in the way."""

_FOLDER, _BROKEN = "leases", b"broken"


class Lease:
    def __init__(self, bucket: Bucket, topic: str, note: bytes = b"") -> None:
        self.key = f"{_FOLDER}/{uuid.uuid4().hex}={topic.replace('/', '=')}"
        self.is_lost = False
        self._bucket, self._note, self._process = bucket, note, os.getpid()
        self._renewing, self._released = threading.Lock(), threading.Event()
        self._renewed = time.time()  # The monotonic clock stops while a machine sleeps.
        self._tag = bucket.put(self.key, self._content())
        threading.Thread(target=self._keep, daemon=True).start()

    def require(self) -> None:
        """Make sure that it has a good while left."""
        self._renew(SECONDS / 3)
        if self.is_lost:
            raise InputError(
                f"This command was out of touch with {self._bucket.url} for over {SECONDS:.0f} s, "
                "and another went ahead. What it was storing may not count, so run it again."
            )

    def release(self) -> None:
        self._released.set()
        if os.getpid() == self._process:
            with suppress(InputError):  # Then it expires.
                self._bucket.delete(self.key, quick=True)

    def _content(self) -> bytes:
        """Never the same twice, since a tag is a hash of it."""
        return uuid.uuid4().hex.encode() + b"\n" + self._note

    def _keep(self) -> None:
        while not (self._released.wait(SECONDS / 4) or self.is_lost):
            with suppress(InputError):  # The network may come back in time.
                self._renew(0)

    def _renew(self, age: float) -> None:
        with self._renewing:
            while not self.is_lost and abs((now := time.time()) - self._renewed) >= age:
                if tag := self._bucket.put_if(self.key, self._content(), self._tag):
                    self._tag, self._renewed = tag, now
                    return
                try:  # An earlier renewal may have arrived, though it seemed to fail.
                    found, self._tag = self._bucket.tagged(self.key)
                except FileNotFoundError:
                    found = _BROKEN
                self.is_lost = found == _BROKEN


class Leases:
    def __init__(self, bucket: Bucket) -> None:
        self._bucket = bucket
        self._locks: set[Lease] = set()

    def topics(self) -> set[str]:
        return set(map(_topic, self._live()))

    def notes(self, folder: str) -> dict[str, bytes]:
        """Those of the topics in a folder, by the rest of the topic."""
        found = {}
        for key in (key for key in self._live() if _topic(key).startswith(f"{folder}/")):
            with suppress(FileNotFoundError):
                if note := self._bucket.get(key).partition(b"\n")[2]:
                    found[_topic(key).removeprefix(f"{folder}/")] = note
        return found

    def take(
        self, topic: str, against: Collection[str], note: bytes = b"", *, wait: bool = True
    ) -> Lease | None:
        """Without `wait`, it waits only to see whether a rival is alive, and gives None if so."""
        seen: dict[str, str] = {}
        pause, told = 0.1, False
        while True:
            lease = Lease(self._bucket, topic, note)
            try:
                live = self._live()
            except BaseException:
                lease.release()
                raise
            rivals = {k: s.tag for k, s in live.items() if _topic(k) in against and k != lease.key}
            if not rivals:
                return lease
            lease.release()
            if not wait and any(seen.setdefault(k, tag) != tag for k, tag in rivals.items()):
                return None
            if pause > 0.5 and not told:
                log.info("Waiting for another command to finish with %s.", self._bucket.url)
                told = True
            time.sleep(random.uniform(pause / 2, pause))  # Or two would keep meeting.
            pause = min(pause * 2, SECONDS / 15)

    @contextmanager
    def locked(self, topic: str, against: Collection[str]) -> Iterator[None]:
        lease = self.take(topic, against)
        assert lease
        self._locks.add(lease)
        try:
            yield
        finally:
            self._locks.discard(lease)
            lease.release()

    def require(self) -> None:
        """Raises if this process has lost a lock. Call it before whatever others will see."""
        for lease in self._locks.copy():
            try:
                lease.require()
            except InputError:
                if lease in self._locks:  # Otherwise another thread has just finished with it.
                    raise

    def _live(self) -> dict[str, Stored]:
        found = self._bucket.objects(_FOLDER)
        # The server's time is at least that of the newest. A caller with a lease has a fresh one.
        now = max((stored.time for stored in found.values()), default=0)
        for key, stored in list(found.items()):
            if now - stored.time > SECONDS and self._bucket.put_if(key, _BROKEN, stored.tag):
                self._bucket.delete(key)
                del found[key]
        return found


def _topic(key: str) -> str:
    return key.partition("=")[2].replace("=", "/")
