"""Which of the inbox's files are whole, and which of those have not been ingested."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from hashlib import file_digest
from pathlib import Path
from typing import NamedTuple

import msgspec

from shopcorpus.ingest.detection import STRAY
from shopcorpus.ingest.files import find_files
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.row import Record
from shopcorpus.warehouse.workspace import KINDS, Kind, Workspace

QUIET_SECONDS = 15
CUT_SHORT_SECONDS = 35
OPEN_SECONDS = 600
"""A program that never closes its log must not keep it out for ever."""

_LEDGER = Path("cache", "inbox.json")
_FORMAT = 1


class Arrival(NamedTuple):
    changed_at: float
    kind: Kind
    path: Path
    stamp: str
    """Changes when the file is written, moved or replaced."""


class _Ledger(Record, frozen=True):
    format: int
    commit: int
    digests: dict[str, str]
    """By stamp, as a file's name may be a customer's."""


class Arrivals:
    """The inbox at one moment."""

    def __init__(self, workspace: Workspace, now: float) -> None:
        self._workspace = workspace
        found = sorted(_listed(workspace))
        recent = [file for file in found if abs(now - file.changed_at) < OPEN_SECONDS]
        held = _open_for_writing() if recent else set()
        self.unfinished = {f for f in recent if _is_unfinished(f, abs(now - f.changed_at), held)}
        self.whole = [file for file in found if file not in self.unfinished]
        """Oldest first, so that the latest export of a row is the one that counts."""

    def sorted_out(self) -> tuple[list[Arrival], list[Arrival]]:
        """The files that were ingested before, and the new ones. A copy is in neither."""
        ledger = self._ledger()
        known = [file for file in self.whole if file.stamp in ledger]
        seen, new = set(ledger.values()), []
        for file in self.whole:
            if file.stamp not in ledger and (digest := _digest(file)) not in seen:
                seen.add(digest)
                new.append(file)
        return known, new

    def record(self) -> None:
        """Take every whole file that is still there as ingested."""
        ledger = self._ledger()
        present = (file for file in self.whole if is_unchanged(file))
        digests = {file.stamp: ledger.get(file.stamp) or _digest(file) for file in present}
        commit = self._workspace.warehouse.log.newest().number
        (path := self._workspace.root / _LEDGER).parent.mkdir(exist_ok=True)
        draft = path.with_suffix(".draft")
        draft.write_bytes(msgspec.json.encode(_Ledger(_FORMAT, commit, digests)))
        draft.replace(path)

    def _ledger(self) -> dict[str, str]:
        """It only saves work: without it all is read again, and nothing is stored twice."""
        try:
            data = (self._workspace.root / _LEDGER).read_bytes()
            ledger = msgspec.json.decode(data, type=_Ledger)
        except (FileNotFoundError, msgspec.DecodeError):
            return {}
        # A warehouse that is behind it has been restored from a backup.
        is_behind = self._workspace.warehouse.log.newest().number < ledger.commit
        return {} if is_behind or ledger.format != _FORMAT else ledger.digests


def is_unchanged(file: Arrival) -> bool:
    return _arrival(file.kind, file.path) == file


def _listed(workspace: Workspace) -> Iterator[Arrival]:
    for kind in (kind for kind in KINDS if workspace.inbox(kind).is_dir()):
        for path in find_files([workspace.inbox(kind)]):
            if not STRAY.fullmatch(path.name) and (file := _arrival(kind, path)):
                yield file


def _arrival(kind: Kind, path: Path) -> Arrival | None:
    try:
        found = path.stat()
    except FileNotFoundError:
        return None
    # Not the time of modification, which a copy can bring along from long ago.
    stamp = stable_id(os.fsencode(path), found.st_size, found.st_ctime_ns)
    return Arrival(found.st_ctime, kind, path, stamp)


def _is_unfinished(file: Arrival, quiet: float, held: set[str]) -> bool:
    return (
        quiet < QUIET_SECONDS
        or os.path.realpath(file.path) in held
        or (quiet < CUT_SHORT_SECONDS and _looks_cut_short(file.path))
    )


def _looks_cut_short(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 1))
            last = file.read(1)
    except OSError:
        return False  # Ingest says why it cannot be read.
    return not last or (path.suffix in (".jsonl", ".ndjson") and last != b"\n")


def _open_for_writing() -> set[str]:
    """On Linux, and of the processes that this user may see."""
    found = set()
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            for link in os.scandir(folder / "fd"):
                with suppress(OSError):
                    if link.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:
                        found.add(str(Path(link).readlink()))
    return found


@lru_cache(maxsize=4096)
def _digest(file: Arrival) -> str:
    try:
        with file.path.open("rb") as opened:
            return f"{file.kind}:{file_digest(opened, 'sha256').hexdigest()}"
    except OSError:
        return file.stamp
