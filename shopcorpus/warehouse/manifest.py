"""The log of commits. Each manifest names every file that is part of the warehouse."""

import gzip
import re
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from typing import Any

import msgspec
from msgspec.structs import replace

from shopcorpus.errors import InputError
from shopcorpus.schemas.corpus import Version
from shopcorpus.schemas.history import Erasure, Export
from shopcorpus.schemas.row import Record
from shopcorpus.warehouse.files import Files, Hold

FORMAT = 1
COMMITS, VERSIONS = "commits", "versions"

_COMMIT = re.compile(rf"{COMMITS}/(\d{{8,}})\.json")


class DamageError(InputError):
    def __init__(self, files: Files, name: str, fault: str) -> None:
        super().__init__(f"{files.where(name)} {fault}. Restore it from a backup.")
        self.fault = fault


class File(Record, frozen=True):
    name: str
    rows: int
    sha256: str


class Table(Record, frozen=True):
    parts: tuple[File, ...] = ()
    """Its rows, oldest file first."""
    removals: tuple[File, ...] = ()
    """Lists of (part, id) that no longer count, so that an update rewrites no file."""


Tables = dict[str, Table]


class Manifest(Record, kw_only=True, frozen=True):
    format: int
    number: int = 0
    key: str = ""
    """The fingerprint of the key behind the stand-ins."""
    tables: Tables = {}
    versions: dict[str, File] = {}
    """By id, oldest first. Each has a file of its own, so that a commit stays small."""
    tags: dict[str, str] = {}
    collected: dict[str, datetime] = {}
    exports: tuple[Export, ...] = ()
    erasures: tuple[Erasure, ...] = ()


class Published(Record, frozen=True):
    """A version with its own tables and those that it was built from. It needs no old commit."""

    version: Version
    tables: Tables


class CommitLog:
    def __init__(self, files: Files) -> None:
        self.files = files

    def numbers(self) -> list[int]:
        found = map(_COMMIT.fullmatch, self.files.names(COMMITS))
        return sorted(int(match[1]) for match in found if match)

    def held(self) -> tuple[Manifest, Hold]:
        """The newest manifest, kept from `gc`."""
        numbers = self.numbers()
        while before := numbers:
            try:
                hold = self.files.hold(commit_name(before[-1]))
                # `gc` spares the newest, and looks for holds only after it has seen a newer one.
                if (numbers := self.numbers())[-1:] == before[-1:]:
                    return self.read(before[-1]), hold
            except FileNotFoundError:
                if (numbers := self.numbers()) == before:
                    raise
        return Manifest(format=FORMAT), Hold()

    def newest(self) -> Manifest:
        while numbers := self.numbers():
            try:
                return self.read(numbers[-1])
            except FileNotFoundError:
                if self.numbers() == numbers:
                    raise  # Otherwise it was collected just now, and there is a newer one.
        return Manifest(format=FORMAT)

    def read(self, number: int) -> Manifest:
        name = commit_name(number)
        try:
            fields = msgspec.json.decode(self.files.read(name), type=dict[str, Any])
            if (found := msgspec.convert(fields.get("format"), int)) > FORMAT:
                raise InputError(
                    f"{self.files.where()} has format {found}, and this release reads up to "
                    f"{FORMAT}. Upgrade shopcorpus."
                )
            if fields.pop("checksum", None) != _checksum(fields):
                raise DamageError(self.files, name, "does not match its checksum")
            return msgspec.convert(fields, Manifest)
        except ValueError as error:
            raise DamageError(self.files, name, f"is damaged ({error})") from error

    def update(self, change: Callable[[Manifest], Manifest]) -> None:
        """Commit what `change` makes of the newest manifest, again if another writer was first."""
        while (manifest := change(head := self.newest())) != head:
            if self._claim(head.number + 1, manifest):
                return

    def fence(self) -> None:
        """Take the next number, so that no commit that is still on its way becomes the newest."""
        while not self._claim((head := self.newest()).number + 1, head):
            pass

    def publish(self, published: Published) -> File:
        """Write a version's file. It counts once a manifest names it."""
        data = gzip.compress(msgspec.json.encode(published), mtime=0)
        file = File(
            f"{uuid.uuid4().hex}.json.gz", published.version.example_count, sha256(data).hexdigest()
        )
        self.files.write(version_name(file), data)
        return file

    def published(self, file: File) -> Published:
        with suppress(FileNotFoundError):
            data = self.files.path(version_name(file)).read_bytes()
            if sha256(data).hexdigest() == file.sha256:
                return decode_published(data)
        return decode_published(self.checked(version_name(file), file))

    def checked(self, name: str, file: File) -> bytes:
        """The stored file itself, never a cache's copy."""
        try:
            data = self.files.read(name)
        except FileNotFoundError:
            raise DamageError(self.files, name, "is missing") from None
        if sha256(data).hexdigest() != file.sha256:
            raise DamageError(self.files, name, "does not match its checksum")
        return data

    def _claim(self, number: int, manifest: Manifest) -> bool:
        fields = msgspec.to_builtins(replace(manifest, number=number))
        data = msgspec.json.encode(fields | {"checksum": _checksum(fields)})
        return self.files.claim(commit_name(number), data)


def decode_published(data: bytes) -> Published:
    return msgspec.json.decode(gzip.decompress(data), type=Published)


def commit_name(number: int) -> str:
    return f"{COMMITS}/{number:08}.json"


def version_name(file: File) -> str:
    return f"{VERSIONS}/{file.name}"


def data_name(table: str, file: str) -> str:
    return f"data/{table}/{file}"


def data_files(tables: Tables) -> dict[str, File]:
    return {
        data_name(name, file.name): file
        for name, table in tables.items()
        for file in (*table.parts, *table.removals)
    }


def _checksum(fields: dict[str, Any]) -> str:
    return sha256(msgspec.json.encode(fields)).hexdigest()
