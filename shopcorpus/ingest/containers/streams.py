"""A file's bytes, unpacked as they are read and never written to disk."""

import gzip
import io
import zipfile
import zlib
from lzma import LZMAError
from typing import IO, Any, cast

from shopcorpus.errors import InputError
from shopcorpus.ingest.containers.item import MAX_DOCUMENT, MAX_RATIO, MAX_UNPACKED, MB

GZIP = b"\x1f\x8b"
_DAMAGE = (EOFError, OSError, zlib.error, LZMAError, zipfile.BadZipFile)


class Stream(io.RawIOBase):
    """Ends early at damage, and notes it, so that the records before it are still read."""

    def __init__(self, label: str, file: IO[bytes], packed_size: int) -> None:
        self.damage = ""
        self._label, self._file, self._packed_size = label, file, packed_size
        self._inner = cast(io.BufferedReader, file)
        self._size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            if self._inner is self._file and not self._size and self._inner.peek(2)[:2] == GZIP:
                self._inner = cast(io.BufferedReader, gzip.GzipFile(fileobj=self._file))
            data = b"" if self.damage else self._inner.read1(len(buffer))
        except _DAMAGE:
            self.damage = "the file is damaged or cut short here; download it again"
            return 0
        self._size += len(data)
        if self._inner is not self._file:
            check_unpacked(self._label, self._size, min(self._file.tell(), self._packed_size))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()


def check_unpacked(label: str, size: int, packed_size: int) -> None:
    if size > min(MAX_UNPACKED, max(MAX_DOCUMENT, MAX_RATIO * packed_size)):
        raise InputError(
            f"{label} unpacks to more than the limit ({MAX_RATIO} times its size, or "
            f"{MAX_UNPACKED // MB // 1024} GB). If it is a real export, unpack or split it first."
        )


def open_zip(label: str, file: IO[bytes] | str, size: int) -> zipfile.ZipFile:
    """`zipfile` never returns more than a member's stated size, so those sizes can be trusted."""
    try:
        archive = zipfile.ZipFile(file)
    except (*_DAMAGE, ValueError, NotImplementedError) as error:
        raise InputError(f"{label} is damaged or cut short. Download it again.") from error
    check_unpacked(label, sum(member.file_size for member in archive.infolist()), size)
    return archive
