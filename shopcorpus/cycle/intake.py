"""Ingesting what has arrived, and setting aside what cannot be read."""

import logging
import time
from collections import deque
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import msgspec
from msgspec.structs import replace

from shopcorpus.cycle.arrivals import Arrival, Arrivals, is_unchanged
from shopcorpus.cycle.stages import Cycle, tally
from shopcorpus.errors import InputError, RefusedError
from shopcorpus.ingest.detection import Plan, make_plan
from shopcorpus.ingest.reader import ReadOptions, reject
from shopcorpus.ingest.report import IngestReport
from shopcorpus.ingest.screening import without_values
from shopcorpus.ingest.source import Source
from shopcorpus.ingest.stage import ingest
from shopcorpus.warehouse.access import make_private
from shopcorpus.warehouse.workspace import KINDS, Kind, Workspace

log = logging.getLogger(__name__)

SET_ASIDE = Path("inbox", "set-aside")
"""Inside the inbox, where `erase` searches every file."""
_REASON = ".reason.json"
_SELF_CONTAINED = ("plain", "served", "openai", "sharegpt", "abcd", "tau2")


def ingest_arrivals(workspace: Workspace, cycle: Cycle) -> Cycle:
    with workspace.warehouse.writing():  # So that `erase` never looks while a file moves.
        arrivals = Arrivals(workspace, time.time())
        known, new = arrivals.sorted_out()
        for kind in KINDS:
            earlier = [file.path for file in known if file.kind == kind]
            intake = _Intake(workspace, kind, earlier)
            if report := intake.take([file for file in new if file.kind == kind]):
                cycle = tally(cycle, kind, report)
            cycle = replace(cycle, set_aside=cycle.set_aside + intake.set_aside)
        arrivals.record()
    return cycle


class _Intake:
    def __init__(self, workspace: Workspace, kind: Kind, earlier: Sequence[Path]) -> None:
        self._workspace, self._kind, self._earlier = workspace, kind, earlier
        self._options = ReadOptions(currency=workspace.config.shop.currency)
        self.set_aside = 0

    def take(self, files: Sequence[Arrival]) -> IngestReport | None:
        if not (paths := [file.path for file in files if self._passes(file, read=False)]):
            return None
        try:
            return ingest(self._workspace, self._kind, [*self._companions(paths), *paths])
        except Exception as error:
            left = [file for file in files if file.path in paths]
            if isinstance(error, RefusedError):
                sound = [file for file in left if not self._is_refused(file, error)]
            else:
                # Reading all twice is slow, so only now is each file tried to its end.
                sound = [file for file in left if self._passes(file, read=True)]
            if len(sound) == len(paths) and not self._drops_companions(error):
                raise
        return self.take(sound)

    def _companions(self, paths: Sequence[Path]) -> list[Path]:
        """Earlier files that these are joined with, as a helpdesk's tickets are with comments."""
        readers = {r for r in self._plan(paths).groups if r.name not in _SELF_CONTAINED}
        if self._kind not in ("logs", "orders") or not readers or not self._earlier:
            return []
        groups = self._plan([self._workspace.inbox(self._kind)]).groups
        alike = {source.path for reader in readers for source in groups.get(reader, ())}
        return [path for path in self._earlier if path in alike]

    def _plan(self, paths: Sequence[Path]) -> Plan:
        return make_plan(self._kind, paths, self._options)

    def _passes(self, file: Arrival, *, read: bool) -> bool:
        try:
            groups = self._plan([file.path]).groups
            for reader, sources in groups.items() if read else ():
                deque(reader.read(sources, self._options), maxlen=0)
        except MemoryError:
            raise
        except Exception as error:  # Whatever one file does to a reader, the others go on.
            if is_unchanged(file):  # Otherwise its writer had only paused.
                reason = str(error) if isinstance(error, InputError) else repr(error)
                self._put_aside(file.path, reason.replace(f"{file.path.parent}/", ""))
            return False
        return True

    def _is_refused(self, file: Arrival, error: RefusedError) -> bool:
        is_refused = self._holds(file.path, error.files)
        if is_refused and is_unchanged(file):
            self._put_aside(file.path, str(error).replace(f"{file.path.parent}/", ""))
        return is_refused

    def _drops_companions(self, error: Exception) -> bool:
        """An earlier file that would now be refused must not hold up every later one."""
        refused = error.files if isinstance(error, RefusedError) else ()
        before, self._earlier = (
            self._earlier,
            [p for p in self._earlier if not self._holds(p, refused)],
        )
        return len(self._earlier) < len(before)

    def _holds(self, path: Path, names: Sequence[str]) -> bool:
        groups = self._plan([path]).groups.values() if names else ()
        return any(source.name in names for group in groups for source in group)

    def _put_aside(self, path: Path, reason: str) -> None:
        workspace = self._workspace
        said = reason.encode(errors="replace").decode()
        told = without_values(reject(Source(path), None, said.partition("\n")[0]))
        with workspace.warehouse.transaction(workspace.key) as transaction:
            transaction.put(told)
        # The name is kept as it is, since its ending tells `erase` how to read the file.
        folder = workspace.root / SET_ASIDE / self._kind
        folders = (folder / str(number) if number > 1 else folder for number in count(1))
        place = next(f / path.name for f in folders if not (f / path.name).exists())
        make_private([workspace.root / SET_ASIDE])
        place.parent.mkdir(parents=True, exist_ok=True)
        beside = place.with_name(place.name[:60] + _REASON)
        beside.write_bytes(msgspec.json.encode({"reason": said}) + b"\n")
        path.rename(place)
        log.warning("Set aside in %s: %s", place.parent.relative_to(workspace.root), told.reason)
        self.set_aside += 1
