"""Trained models: a folder each, which plain transformers can load, with our record inside."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from shopcorpus.errors import InputError
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.model import ModelRecord

FORMAT = 1
RECORD_FILE = "shopcorpus.json"
SEEN_FILE = "seen.txt"
"""A line for each example, pair or problem that a model was trained on, and for each customer."""


class Models:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def records(self) -> list[ModelRecord]:
        """Oldest first."""
        found = (read_record(str(folder)) for folder in self._folder.glob("[!.]*"))
        return sorted(filter(None, found), key=lambda record: (record.created_at, record.name))

    def trained_on(
        self, rows: Iterable[str] = (), customers: Iterable[str] = ()
    ) -> list[ModelRecord]:
        """The models that saw any of these rows or customers, and those made from such a model."""
        wanted = seen_keys(rows, customers)
        found: dict[str | None, ModelRecord] = {}
        for record in self.records():
            path = self._folder / record.name / SEEN_FILE
            seen = path.read_text(encoding="utf-8").split() if path.exists() else ()
            if record.parent in found or not wanted.isdisjoint(seen):
                found[record.name] = record
        return list(found.values())

    def next_name(self, prefix: str) -> str:
        taken = (re.fullmatch(rf"{prefix}-(\d+)", p.name) for p in self._folder.glob("*"))
        return f"{prefix}-{max((int(match[1]) for match in taken if match), default=0) + 1}"

    @contextmanager
    def adding(self, name: str) -> Iterator[Path]:
        """A folder to fill, which gets its name only once it is complete."""
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise InputError(f"{name!r} cannot name a model. Use letters, digits, '-' and '.'.")
        if (self._folder / name).exists():
            raise InputError(f"{self._folder / name} exists. Choose another --name.")
        self._folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder, prefix=".") as scratch:
            (draft := Path(scratch, name)).mkdir()
            yield draft
            draft.rename(self._folder / name)

    def locate(self, model: str) -> str:
        """The folder of a model trained here; any other name or path as it is."""
        return str(self._folder / model) if (self._folder / model / RECORD_FILE).exists() else model


def seen_keys(rows: Iterable[str], customers: Iterable[str | None]) -> set[str]:
    """A customer's id is hashed, so that erasing it need not rewrite a model."""
    return {*rows, *(stable_id("customer", customer) for customer in customers if customer)}


def write_record(folder: Path, record: ModelRecord) -> None:
    (folder / RECORD_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(record)))


def read_record(location: str) -> ModelRecord | None:
    """None for a model that shopcorpus did not train."""
    if not (path := Path(location, RECORD_FILE)).is_file():
        return None
    try:
        record = msgspec.json.decode(path.read_bytes(), type=ModelRecord)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it from a backup.") from error
    if record.format > FORMAT:
        raise InputError(f"{path} is from a newer release. Upgrade shopcorpus.")
    return record
