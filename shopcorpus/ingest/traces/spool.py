"""Records that wait on disk. They are not yet redacted, so the file has no name."""

import os
import pickle
from tempfile import TemporaryFile
from typing import Generic, TypeVar

T = TypeVar("T")
_SIZE_BITS = 32


class Spool(Generic[T]):
    def __init__(self) -> None:
        self._file = TemporaryFile()  # noqa: SIM115
        self._size = 0

    def put(self, record: T) -> int:
        """The record's place and length, as one number, since there may be millions."""
        length = self._file.write(pickle.dumps(record, pickle.HIGHEST_PROTOCOL))
        self._size += length
        return (self._size - length) << _SIZE_BITS | length

    def get(self, place: int) -> T:
        self._file.flush()
        start, length = divmod(place, 1 << _SIZE_BITS)
        record: T = pickle.loads(os.pread(self._file.fileno(), length, start))
        return record

    def close(self) -> None:
        self._file.close()
