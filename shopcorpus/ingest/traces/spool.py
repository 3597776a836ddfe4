"""Records that wait on disk. They are not yet redacted, so the file has no name."""

import os
from tempfile import TemporaryFile
from typing import Generic, TypeVar

import msgspec

T = TypeVar("T")
_SIZE_BITS = 32


class Spool(Generic[T]):
    def __init__(self, record: type[T]) -> None:
        self._decoder = msgspec.json.Decoder(record)
        self._file = TemporaryFile()  # noqa: SIM115
        self._size = 0

    def put(self, record: T) -> int:
        """The record's place and length, as one number, since there may be millions."""
        length = self._file.write(msgspec.json.encode(record))
        self._size += length
        return (self._size - length) << _SIZE_BITS | length

    def get(self, place: int) -> T:
        self._file.flush()
        start, length = divmod(place, 1 << _SIZE_BITS)
        return self._decoder.decode(os.pread(self._file.fileno(), length, start))

    def close(self) -> None:
        self._file.close()
