"""A store's files: every write, listing, deletion and lock goes through here.

These are in a folder, and `bucket.files` has the same for S3. The locks here are the kernel's, so
a process that is killed lets go of its own.
"""

import fcntl
import logging
import os
import tempfile
import uuid
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path

from shopcorpus.errors import InputError

log = logging.getLogger(__name__)

LOCK = "lock"


class Hold:
    """Keeps `gc` from a manifest, and so from the files that it names, while this object lives."""

    def __init__(self, release: Callable[[], None] | None = None) -> None:
        if release:
            weakref.finalize(self, release)

    def __reduce__(self) -> tuple[type["Hold"], tuple[()]]:
        return Hold, ()  # A worker's parent holds on for it.


class Files:
    """Names are relative to the root, with `/` between folders."""

    locks_expire = False

    def __init__(self, root: Path) -> None:
        self.root = root

    def where(self, name: str = "") -> str:
        """For messages."""
        return str(self.root / name)

    def names(self, folder: str) -> list[str]:
        return sorted(f"{folder}/{path.name}" for path in (self.root / folder).glob("*"))

    def size(self, name: str) -> int:
        return (self.root / name).stat().st_size

    def total_size(self) -> int:
        return sum(path.stat().st_size for path in self.root.rglob("*") if path.is_file())

    def read(self, name: str) -> bytes:
        return (self.root / name).read_bytes()

    def path(self, name: str) -> Path:
        """Where a file that never changes can be opened, if it exists."""
        return self.root / name

    def find(self, pattern: str) -> list[Path]:
        """The files that match a glob without `**`, ready to be opened."""
        return sorted(self.root.glob(pattern))

    def write(self, name: str, data: bytes) -> None:
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        write_durably(path, data)
        _sync(path.parent)

    def rewrite(self, name: str, data: bytes) -> None:
        """Only for `erase`."""
        (draft := (self.root / name).with_suffix(".draft")).unlink(missing_ok=True)
        write_durably(draft, data)
        replace_durably(self.root / name, draft)

    def claim(self, name: str, data: bytes) -> bool:
        """Make the file appear whole, unless another writer took its name first."""
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        write_durably(draft := path.with_name(f".{uuid.uuid4().hex}.draft"), data)
        try:
            os.link(draft, path)  # Unlike a rename, a link never replaces a file.
        except FileExistsError:
            return False
        finally:
            draft.unlink()
        _sync(path.parent)
        return True

    def delete(self, name: str) -> None:
        (self.root / name).unlink(missing_ok=True)

    @contextmanager
    def drafting(self) -> Iterator[Path]:
        """A scratch folder, from which `add_folder` is quick."""
        self.root.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.root, prefix=".") as folder:
            yield Path(folder)

    def folders(self, mark: str) -> list[str]:
        """The names that `add_folder` would refuse."""
        return [path.name for path in self.root.glob("*")]

    def add_folder(self, name: str, draft: Path, mark: str) -> bool:
        """Move a folder in, unless its name is taken. Its file `mark` shows that it is whole."""
        if is_free := not (self.root / name).exists():
            draft.rename(self.root / name)
        return is_free

    def reserved(self, name: str, note: bytes) -> AbstractContextManager[bool]:
        """Tell other hosts that a folder is being made. False if one of them is making it."""
        return nullcontext(True)

    def reservations(self) -> dict[str, bytes]:
        """The notes of all that is `reserved`, by name."""
        return {}

    def hold(self, name: str) -> Hold:
        """It counts only if the file is still in use afterwards. May raise FileNotFoundError."""
        descriptor = os.open(self.root / name, os.O_RDONLY)
        hold = Hold(partial(os.close, descriptor))
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        if not os.fstat(descriptor).st_nlink:
            raise FileNotFoundError(name)
        return hold

    @contextmanager
    def unless_held(self, name: str) -> Iterator[bool]:
        """Whether no reader holds the file. One who comes later finds that it is out of use."""
        with (self.root / name).open("r+b") as file:
            yield _try_lock(file.fileno(), fcntl.LOCK_EX)

    @contextmanager
    def locked(self, *, alone: bool) -> Iterator[None]:
        """Writers share this lock. What deletes files takes it alone."""
        self.root.mkdir(parents=True, exist_ok=True)
        mode = fcntl.LOCK_EX if alone else fcntl.LOCK_SH
        # Sharing it needs no right to write, so a read-only backup can be verified.
        flags = os.O_CREAT | (os.O_RDWR if alone else os.O_RDONLY)
        with os.fdopen(os.open(self.root / LOCK, flags, 0o666), "rb") as file:
            if not _try_lock(file.fileno(), mode):
                log.info("Waiting for another command to finish with %s.", self.root)
                fcntl.flock(file, mode)
            yield


def write_durably(path: Path, data: bytes) -> None:
    """A new file. If the disk is full, none of it stays."""
    with path.open("xb", buffering=0) as file:
        try:
            left = memoryview(data)
            while left:
                left = left[file.write(left) :]
            os.fsync(file.fileno())
        except OSError as error:
            path.unlink()
            raise InputError(
                f"Cannot write {path}: {error.strerror}. Free some space, and run this again."
            ) from error


def replace_durably(path: Path, draft: Path) -> None:
    """Put a finished draft in a file's place, so that a crash leaves one or the other."""
    _sync(draft)
    draft.replace(path)
    _sync(path.parent)


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
