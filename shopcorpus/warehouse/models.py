"""Trained models: a folder each, which plain transformers can load, with our record inside."""

import glob
import re
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TypeVar

import msgspec

from shopcorpus.errors import InputError
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.model import ModelRecord, Plan
from shopcorpus.warehouse.files import Files

T = TypeVar("T", ModelRecord, Plan)

FORMAT = 1
RECORD_FILE = "shopcorpus.json"
PLAN_FILE = "run.json"
SEEN_FILE = "seen.txt"
"""A line for each example, pair or problem that a model was trained on, and for each customer."""


class Models:
    def __init__(self, files: Files, workbench: Path) -> None:
        self._files = files
        self.workbench = workbench
        """Holds a folder for each of this host's runs that has not ended, with its checkpoint."""

    def records(self) -> list[ModelRecord]:
        """Oldest first."""
        found = (_read(path, ModelRecord) for path in self._files.find(f"[!.]*/{RECORD_FILE}"))
        return sorted(found, key=lambda record: (record.created_at, record.name))

    def trained_on(
        self, rows: Iterable[str] = (), customers: Iterable[str] = ()
    ) -> list[ModelRecord]:
        """The models that saw any of these rows or customers, and those made from such a model."""
        wanted = seen_keys(rows, customers)
        found: dict[str | None, ModelRecord] = {}
        for record in self.records():
            if record.parent in found or not wanted.isdisjoint(self.seen(record.name)):
                found[record.name] = record
        return list(found.values())

    def seen(self, name: str) -> set[str]:
        """What the model's own run trained on, as `seen_keys` gives it."""
        paths = self._files.find(f"{glob.escape(name)}/{SEEN_FILE}")
        return {key for path in paths for key in path.read_text(encoding="utf-8").split()}

    def lineage(self, name: str | None) -> list[ModelRecord]:
        """A model's record, then its parent's, and so on. Empty for a model from elsewhere."""
        records, found = {record.name: record for record in self.records()}, []
        while name and (record := records.pop(name, None)):
            found.append(record)
            name = record.parent
        return found

    def unfinished(self) -> dict[str, Plan]:
        """The runs that are going on or were interrupted, by the name that each model will get."""
        plans = {path.parent.name: path for path in sorted(self.workbench.glob(f"*/{PLAN_FILE}"))}
        taken = self._files.folders(RECORD_FILE) if plans else ()
        return {name: _read(path, Plan) for name, path in plans.items() if name not in taken}

    def reserved(self, name: str, plan: Plan) -> AbstractContextManager[bool]:
        """Keeps other hosts from a run's name. False if one of them has it."""
        return self._files.reserved(name, plan.version.encode())

    def pending(self) -> dict[str, str]:
        """The version that each run trains on: this host's unfinished ones, and any host's live."""
        live = {name: note.decode() for name, note in self._files.reservations().items()}
        return live | {name: plan.version for name, plan in self.unfinished().items()}

    def last_number(self, prefix: str) -> int:
        names = (*self._files.reservations(), *self._files.folders(RECORD_FILE))
        taken = (re.fullmatch(rf"{prefix}(\d+)", name) for name in names)
        return max((int(match[1]) for match in taken if match), default=0)

    def check_name(self, name: str) -> None:
        if not re.fullmatch(r"\w[\w.-]{0,99}", name):
            raise InputError(f"{name!r} cannot name a model. Use letters, digits, '-' and '.'.")
        if name in self._files.folders(RECORD_FILE):
            raise self._taken(name)

    def add(self, weights: Path, record: ModelRecord, seen: Iterable[str]) -> None:
        """Move a folder of weights in. It gets its name only once it is complete."""
        (weights / SEEN_FILE).write_text("\n".join(sorted(seen)), encoding="utf-8")
        (weights / RECORD_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(record)))
        self.check_name(record.name)
        if not self._files.add_folder(record.name, weights, RECORD_FILE):
            raise self._taken(record.name)

    def name_of(self, location: str) -> str | None:
        """The opposite of `locate`. None for a model from elsewhere."""
        folder = Path(location)
        is_inside = folder.parent.resolve() == self._files.root.resolve()
        return folder.name if is_inside and (folder / RECORD_FILE).exists() else None

    def locate(self, model: str) -> str:
        """The folder of a model trained here; any other name or path as it is."""
        folder = self._files.root / model
        if folder not in (path.parent for path in self._files.find(f"*/{RECORD_FILE}")):
            return model
        for files in ("*", "*/*"):  # From a bucket, this fetches them.
            self._files.find(f"{glob.escape(folder.name)}/{files}")
        return str(folder)

    def _taken(self, name: str) -> InputError:
        return InputError(f"{self._files.where(name)} exists. Choose another --name.")


def seen_keys(rows: Iterable[str], customers: Iterable[str | None]) -> set[str]:
    """A customer's id is hashed, so that erasing it need not rewrite a model."""
    return {*rows, *(stable_id("customer", customer) for customer in customers if customer)}


def read_record(location: str) -> ModelRecord | None:
    """None for a model that shopcorpus did not train."""
    path = Path(location, RECORD_FILE)
    return _read(path, ModelRecord) if path.is_file() else None


def _read(path: Path, kind: type[T]) -> T:
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=dict)
        if isinstance(stored.get("format"), int) and stored["format"] > FORMAT:
            raise InputError(f"{path} is from a newer release. Upgrade shopcorpus.")
        return msgspec.convert(stored, kind)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it from a backup.") from error
