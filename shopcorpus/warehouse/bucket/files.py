"""`Files` in a bucket. Its `root` is only this host's cache."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from weakref import WeakValueDictionary

from shopcorpus.schemas.config.storage import StorageConfig
from shopcorpus.warehouse.bucket.cache import Cache, keys_below
from shopcorpus.warehouse.bucket.client import Bucket
from shopcorpus.warehouse.bucket.leases import Lease, Leases
from shopcorpus.warehouse.files import Files, Hold


class _Hold(Hold):
    def __init__(self, lease: Lease) -> None:
        super().__init__(lease.release)
        self.lease = lease


@cache
def connect(config: StorageConfig) -> tuple[Bucket, Leases]:
    """Once in a process, so that the warehouse's lock also guards what the other stores write."""
    return (bucket := Bucket(config)), Leases(bucket)


class BucketFiles(Files):
    locks_expire = True

    def __init__(self, config: StorageConfig, workspace_root: Path, folder: str) -> None:
        self._made_from = config, workspace_root, folder
        self._bucket, self._leases = connect(config)
        self._cache, self._folder = Cache(workspace_root), folder
        self._holds: WeakValueDictionary[str, _Hold] = WeakValueDictionary()
        super().__init__(self._cache.root / folder)

    def __reduce__(self) -> tuple[type["BucketFiles"], tuple[StorageConfig, Path, str]]:
        return BucketFiles, self._made_from  # Another process uses the keys of its own environment.

    def where(self, name: str = "") -> str:
        return f"{self._bucket.url}/{self._key(name)}"

    def names(self, folder: str) -> list[str]:
        return [self._name(key) for key in self._bucket.children(self._key(folder))]

    def size(self, name: str) -> int:
        return self._bucket.stat(self._key(name)).size

    def total_size(self) -> int:
        return sum(stored.size for stored in self._bucket.objects(self._folder).values())

    def read(self, name: str) -> bytes:
        data = self._bucket.get(self._key(name))
        with suppress(FileNotFoundError):
            if (self.root / name).read_bytes() != data:
                super().delete(name)  # So `verify` also rids the cache of damage.
        return data

    def path(self, name: str) -> Path:
        if not (path := self.root / name).exists():
            with suppress(FileNotFoundError):
                self._cache.fetch(self._bucket, key := self._key(name), self._bucket.stat(key))
        return path

    def find(self, pattern: str) -> list[Path]:
        found = []
        for key, stored in sorted(self._bucket.objects(self._folder).items()):
            if _matches(self._name(key), pattern):
                self._cache.fetch(self._bucket, key, stored)
                found.append(self._cache.root / key)
        return found

    def write(self, name: str, data: bytes) -> None:
        self._leases.require()  # Or it could bring back the rows of an erased customer.
        self._bucket.put(self._key(name), data := bytes(data))
        self._cache.store(self._key(name), [data])

    def rewrite(self, name: str, data: bytes) -> None:
        self.write(name, data)

    def claim(self, name: str, data: bytes) -> bool:
        self._leases.require()
        is_ours = bool(self._bucket.put_if(self._key(name), data, None))
        self._leases.require()  # If the request was held up, `gc` may have freed the name again.
        return is_ours

    def delete(self, name: str) -> None:
        self._leases.require()
        self._bucket.delete(self._key(name))
        super().delete(name)

    @contextmanager
    def drafting(self) -> Iterator[Path]:
        with self._cache.drafting() as folder:
            yield folder

    def folders(self, mark: str) -> list[str]:
        names = map(self._name, self._bucket.objects(self._folder))
        return [name.partition("/")[0] for name in names if _matches(name, f"*/{mark}")]

    def add_folder(self, name: str, draft: Path, mark: str) -> bool:
        bucket, folder, files = self._bucket, self._key(name), keys_below(draft, draft)
        with self._leases.locked(topic := f"adding/{folder}", [topic]):
            if f"{folder}/{mark}" in (left := bucket.objects(folder)):
                return False
            for key in left:  # By a process that was killed at this.
                self.delete(self._name(key))
            for file in (file for file in files if file != mark):
                bucket.upload(f"{folder}/{file}", draft / file, self._leases.require)
            if not self.claim(f"{name}/{mark}", (draft / mark).read_bytes()):
                return False
        with suppress(OSError):  # On another disk, say. Then it is downloaded when it is needed.
            for key, stored in bucket.objects(folder).items():
                self._cache.adopt(key, draft / key.removeprefix(f"{folder}/"), stored)
        shutil.rmtree(draft)
        return True

    @contextmanager
    def reserved(self, name: str, note: bytes) -> Iterator[bool]:
        lease = self._leases.take(topic := f"making/{self._key(name)}", [topic], note, wait=False)
        try:
            yield lease is not None
        finally:
            if lease:
                lease.release()

    def reservations(self) -> dict[str, bytes]:
        return self._leases.notes(f"making/{self._folder}")

    def hold(self, name: str) -> Hold:
        if (hold := self._holds.get(name)) is None or hold.lease.is_lost:
            self._holds[name] = hold = _Hold(Lease(self._bucket, f"reading/{self._key(name)}"))
        return hold

    @contextmanager
    def unless_held(self, name: str) -> Iterator[bool]:
        yield f"reading/{self._key(name)}" not in self._leases.topics()

    @contextmanager
    def locked(self, *, alone: bool) -> Iterator[None]:
        writing, deleting = (f"{verb}/{self._folder}" for verb in ("writing", "deleting"))
        topic, against = (deleting, [writing, deleting]) if alone else (writing, [deleting])
        with self._leases.locked(topic, against):
            yield

    def _key(self, name: str) -> str:
        return f"{self._folder}/{name}".rstrip("/")

    def _name(self, key: str) -> str:
        return key.removeprefix(f"{self._folder}/")


def _matches(name: str, pattern: str) -> bool:
    return name.count("/") == pattern.count("/") and fnmatchcase(name, pattern)
