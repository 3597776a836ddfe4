"""The folder of a run until its model is saved, and whether a command may resume that run."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout

from shopcorpus.errors import InputError
from shopcorpus.schemas.model import Plan
from shopcorpus.synthetic.curriculum import Standing
from shopcorpus.warehouse.models import PLAN_FILE, Models

log = logging.getLogger(__name__)

_LOCK_FILE = "lock"
_PROGRESS_FILE = "progress.json"
"""Written last, so a checkpoint that has it is whole."""
_FREE_TO_CHANGE = ("device", "checkpoint_minutes", "checkpoint_steps", "report_to")


class Progress(msgspec.Struct, kw_only=True):
    """What a checkpoint holds besides the trainer's own state."""

    steps: int = 0
    seconds: float = 0.0
    examples: int = 0
    tokens: int = 0
    curves: dict[str, list[float | None]] = {}
    levels: dict[str, list[int]] = {}
    standings: dict[str, Standing] = {}
    seen: set[str] = set()

    def plot(self, **values: float | None) -> None:
        for name, value in values.items():
            self.curves.setdefault(name, []).append(value and round(value, 4))


def last_checkpoint(folder: Path) -> Path | None:
    whole = (path.parent for path in folder.glob(f"checkpoint-*/{_PROGRESS_FILE}"))
    return max(whole, key=lambda path: int(path.name.partition("-")[2]), default=None)


def read_progress(checkpoint: Path) -> Progress:
    try:
        return msgspec.json.decode((checkpoint / _PROGRESS_FILE).read_bytes(), type=Progress)
    except msgspec.DecodeError as error:
        raise InputError(f"{checkpoint} is damaged ({error}). Delete it.") from error


def seal_checkpoint(folder: Path, progress: Progress) -> None:
    """Mark the one that the trainer has just written as whole, and only then drop the others."""
    checkpoint = folder / f"checkpoint-{progress.steps}"
    _write(checkpoint / _PROGRESS_FILE, progress)
    for other in set(folder.glob("checkpoint-*")) - {checkpoint}:
        shutil.rmtree(other)


@contextmanager
def claim(models: Models, plan: Plan, name: str | None) -> Iterator[Path]:
    """The run's folder, which has the model's name. It outlives a failure if it can be resumed."""
    name = name or _name_for(models, plan)
    (folder := models.workbench / name).mkdir(parents=True, exist_ok=True)
    busy = InputError(f"Another process is training {name}. Wait, or give a --name.")
    try:
        held = FileLock(folder / _LOCK_FILE).acquire(timeout=0)
    except Timeout as error:
        raise busy from error
    with held, models.reserved(name, plan) as is_ours:
        if not is_ours:
            raise busy
        earlier = models.unfinished().get(name)
        if earlier and last_checkpoint(folder) and (changes := _changes(earlier, plan)):
            raise InputError(
                f"{name} was interrupted, and cannot resume with {changes}. Go back to what it "
                f"had, give another --name, or delete {folder} to start again."
            )
        _write(folder / PLAN_FILE, plan)
        try:
            yield folder
        finally:
            if name not in models.unfinished() or not last_checkpoint(folder):
                shutil.rmtree(folder, ignore_errors=True)


def _name_for(models: Models, plan: Plan) -> str:
    """That of this same run, if it was begun before. Otherwise the next that is free."""
    prefix = f"{plan.method}-"
    begun = {
        name: earlier
        for name, earlier in models.unfinished().items()
        if name.startswith(prefix) and not _is_spare(models.workbench / name)
    }
    for name, earlier in begun.items():
        if not _changes(earlier, plan):
            return name
    for name, earlier in begun.items():
        log.warning("Not resuming %s: this run has %s.", name, _changes(earlier, plan))
    names = (f"{prefix}{number}" for number in count(models.last_number(prefix) + 1))
    return next(name for name in names if name not in begun)


def _is_spare(folder: Path) -> bool:
    """Whether its run was killed before it had anything to resume from."""
    try:
        with FileLock(folder / _LOCK_FILE, timeout=0):
            return not last_checkpoint(folder)
    except Timeout:
        return False


def _changes(earlier: Plan, plan: Plan) -> str:
    old, new = (dict(_flat(msgspec.to_builtins(each))) for each in (earlier, plan))
    keys = [key for key in new if old[key] != new[key] and key not in _FREE_TO_CHANGE]
    told = [f"{key} = {new[key]!r} (it had {old[key]!r})" for key in keys if key != "data"]
    return ", ".join(told) or "other data, rules or agent settings" * bool(keys)


def _flat(values: dict[str, Any], table: str = "") -> Iterator[tuple[str, object]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flat(value, "" if key == "settings" else f"{key}.")
        else:
            yield table + key, value


def _write(path: Path, value: object) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.write_bytes(msgspec.json.encode(value))
    draft.replace(path)
