"""The log of commits. Each manifest names every file that is part of the warehouse."""

import os
import uuid
from pathlib import Path

import msgspec

from shopcorpus.errors import InputError
from shopcorpus.schemas.corpus import Version
from shopcorpus.schemas.row import Record

FORMAT = 1


class File(Record, frozen=True):
    name: str
    rows: int
    sha256: str


class Table(Record, frozen=True):
    parts: tuple[File, ...] = ()
    """Its rows, oldest file first."""
    removals: tuple[File, ...] = ()
    """Lists of (part, id) that no longer count, so that an update rewrites no file."""


class Manifest(Record, kw_only=True, frozen=True):
    format: int
    number: int = 0
    key: str = ""
    """The fingerprint of the key behind the stand-ins."""
    tables: dict[str, Table] = {}
    versions: tuple[Version, ...] = ()


class _Header(Record, frozen=True):
    format: int


class CommitLog:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def newest(self) -> Manifest:
        return self.read(max((int(p.stem) for p in self._folder.glob("[0-9]*.json")), default=0))

    def read(self, number: int) -> Manifest:
        if number == 0:
            return Manifest(format=FORMAT)
        path = self._path(number)
        try:
            data = path.read_bytes()
            if (found := msgspec.json.decode(data, type=_Header).format) > FORMAT:
                raise InputError(
                    f"{path} has format {found}, and this release reads up to {FORMAT}. "
                    "Upgrade shopcorpus."
                )
            return msgspec.json.decode(data, type=Manifest)
        except msgspec.DecodeError as error:
            raise InputError(f"{path} is damaged ({error}). Restore it from a backup.") from error

    def append(self, manifest: Manifest) -> bool:
        """Commit, unless another writer took this number first."""
        self._folder.mkdir(parents=True, exist_ok=True)
        draft = self._folder / f".{uuid.uuid4().hex}.draft"
        try:
            write_durably(draft, msgspec.json.format(msgspec.json.encode(manifest)))
            # Unlike a rename, a link never replaces an existing file.
            os.link(draft, self._path(manifest.number))
        except FileExistsError:
            return False
        finally:
            draft.unlink(missing_ok=True)
        return True

    def _path(self, number: int) -> Path:
        return self._folder / f"{number:08}.json"


def write_durably(path: Path, data: bytes) -> None:
    with path.open("xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
