"""This host's copies of a bucket's objects. Any of them may be deleted at any time."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from shopcorpus.progress import progress
from shopcorpus.warehouse.bucket.client import Bucket, Stored
from shopcorpus.warehouse.files import Files

_LARGE = 100 * 2**20


class Cache:
    def __init__(self, workspace_root: Path) -> None:
        self.root = workspace_root / "cache" / "bucket"
        self._drafts = Files(self.root / ".drafts")

    @contextmanager
    def drafting(self) -> Iterator[Path]:
        with (
            self._drafts.locked(alone=False),
            tempfile.TemporaryDirectory(dir=self._drafts.root) as folder,
        ):
            yield Path(folder)

    def store(self, key: str, pieces: Iterable[bytes], stored: Stored | None = None) -> None:
        with self.drafting() as folder:
            with (draft := folder / "draft").open("wb") as file:
                file.writelines(pieces)
            self.adopt(key, draft, stored)

    def adopt(self, key: str, draft: Path, stored: Stored | None) -> None:
        """A copy has its object's time, by which it is told from a later object of that name."""
        if stored:
            os.utime(draft, (stored.time, stored.time))
        (path := self.root / key).parent.mkdir(parents=True, exist_ok=True)
        draft.replace(path)

    def fetch(self, bucket: Bucket, key: str, stored: Stored) -> None:
        """Unless the copy is up to date."""
        with suppress(FileNotFoundError):
            found = (self.root / key).stat()
            if (found.st_size, found.st_mtime) == (stored.size, stored.time):
                return
        pieces: Iterable[bytes] = bucket.pieces(key, stored)
        if stored.size > _LARGE:
            pieces = progress(f"Downloading {key}", pieces, unit="pieces")
        self.store(key, pieces, stored)

    def keys(self) -> list[str]:
        return keys_below(self.root, self.root)

    def drop_stale(self, keys: Iterable[str], objects: Mapping[str, Stored]) -> None:
        """List `keys` before `objects`, or what is written in between would seem to be gone."""
        for key in keys:
            with suppress(FileNotFoundError):
                if key not in objects or (self.root / key).stat().st_size != objects[key].size:
                    (self.root / key).unlink()
        with suppress(FileNotFoundError), self._drafts.unless_held("lock") as is_idle:
            for folder in self._drafts.root.glob("*/") if is_idle else ():
                shutil.rmtree(folder)  # What killed processes left.


def keys_below(root: Path, folder: Path) -> list[str]:
    """Relative to `root`. Drafts and unfinished runs start with a dot, and are left out."""
    found = []
    for parent, inner, names in os.walk(folder, followlinks=True):
        inner[:] = [name for name in inner if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path.relative_to(root).as_posix() for path in found)
