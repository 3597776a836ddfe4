"""Trained models: a folder each, which plain transformers can load, with our record inside."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from shopcorpus.errors import InputError
from shopcorpus.schemas.model import ModelRecord

FORMAT = 1
RECORD_FILE = "shopcorpus.json"


class Models:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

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
