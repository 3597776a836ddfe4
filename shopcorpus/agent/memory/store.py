"""Buyers' facts on disk: a small file each, so that erasing a buyer is deleting a file."""

import hmac
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path

import msgspec
from filelock import FileLock

from shopcorpus.agent.memory.facts import Fact
from shopcorpus.errors import InputError
from shopcorpus.schemas.row import Record

FORMAT = 1
MAX_FACTS = 24
MATTERS_LAST = timedelta(days=30)
"""Most end out of the agent's sight, as when a parcel arrives."""


class _Versioned(Record, frozen=True):
    format: int


class _File(_Versioned, frozen=True):
    facts: tuple[Fact, ...]


class Memories:
    """Any number of threads and processes may share the folder."""

    def __init__(self, folder: Path, key: bytes) -> None:
        self._folder = folder
        self._key = key

    def recall(self, customer_id: str, now: datetime) -> list[Fact]:
        """Oldest first."""
        return [fact for fact in self._read(customer_id) if fact.value and _holds(fact, now)]

    def update(self, customer_id: str, new: Iterable[Fact], now: datetime) -> None:
        if not (new := list(new)):
            return
        with self._lock():
            latest: dict[tuple[str, str], Fact] = {}
            for fact in sorted([*self._read(customer_id), *new], key=lambda fact: fact.time):
                latest.pop((fact.kind, fact.subject), None)
                latest[fact.kind, fact.subject] = fact
            facts = [fact for fact in latest.values() if fact.value and _holds(fact, now)]
            # Sizes are few and stay true, so a long list of tastes must not push them out.
            kept = set(sorted(facts, key=lambda fact: fact.kind == "size")[-MAX_FACTS:])
            path = self._path(customer_id)
            draft = path.with_suffix(".draft")
            draft.write_bytes(
                msgspec.json.encode(_File(FORMAT, tuple(f for f in facts if f in kept)))
            )
            draft.replace(path)

    def erase(self, customer_id: str, *, preview: bool = False) -> bool:
        """Whether there was anything to erase."""
        if not self._folder.is_dir():
            return False
        with self._lock():
            files = list(self._folder.glob(f"{self._path(customer_id).stem}.*"))
            for file in () if preview else files:
                file.unlink()
        return bool(files)

    def _read(self, customer_id: str) -> tuple[Fact, ...]:
        path = self._path(customer_id)
        try:
            data = path.read_bytes()
            if msgspec.json.decode(data, type=_Versioned).format > FORMAT:
                raise InputError(f"{path} is from a newer release. Upgrade shopcorpus.")
            return msgspec.json.decode(data, type=_File).facts
        except FileNotFoundError:
            return ()
        except msgspec.DecodeError as error:
            raise InputError(f"{path} is damaged ({error}). Restore it, or delete it.") from error

    def _path(self, customer_id: str) -> Path:
        """Keyed, because a shop's id for a customer may be their e-mail address."""
        name = hmac.new(self._key, f"memory {customer_id}".encode(), "sha256").hexdigest()
        return self._folder / f"{name[:32]}.json"

    def _lock(self) -> FileLock:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        return FileLock(self._folder / ".lock")


def _holds(fact: Fact, now: datetime) -> bool:
    return fact.kind != "matter" or now - fact.time <= MATTERS_LAST
