"""Moving a workspace's stores to a bucket, and back. Either is finished by running it again."""

import shutil
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from shopcorpus.errors import CheckError, InputError
from shopcorpus.progress import progress
from shopcorpus.schemas.row import Record
from shopcorpus.warehouse.bucket import link as links
from shopcorpus.warehouse.bucket.cache import Cache
from shopcorpus.warehouse.bucket.client import Bucket, Stored
from shopcorpus.warehouse.bucket.files import connect
from shopcorpus.warehouse.bucket.leases import Leases
from shopcorpus.warehouse.bucket.link import LABEL, Label, Link
from shopcorpus.warehouse.bucket.shared import share
from shopcorpus.warehouse.files import LOCK, Files, replace_durably
from shopcorpus.warehouse.workspace import LINK_FILE, STORES, WAREHOUSE, Workspace


class Moved(Record, kw_only=True, frozen=True):
    url: str
    files: int
    bytes: int


def push(workspace: Workspace) -> Moved:
    """The folder's own copies go only when all have been read back from the bucket."""
    root, (bucket, leases) = workspace.root, _connect(workspace)
    is_empty = not bucket.objects(quick=True).keys() - bucket.objects("probes").keys()
    label, link = links.read_label(bucket), links.read_link(root)
    if label and link and label.id == link.id and label.complete and not links.own_keys(root):
        return Moved(url=bucket.url, files=0, bytes=0)
    is_resumed = label and link and label.id == link.id and not label.complete
    if not (is_empty or is_resumed):
        raise _occupied(bucket)
    if is_empty and link and not links.own_keys(root) and link.place != bucket.place:
        raise InputError(
            f"This workspace is in {link.place}. To move it on, set storage.url back, and run "
            "`shopcorpus storage pull` first."
        )
    bucket.require_conditions()
    with Files(root / WAREHOUSE).locked(alone=True):
        if not (label and link):
            label = Label(id=uuid.uuid4().hex, complete=False)
            links.write_link(root, link := Link(id=label.id, place=bucket.place))
            if not bucket.put_if(LABEL, msgspec.json.encode(label), None):
                (root / LINK_FILE).unlink()
                raise _occupied(bucket)
        keys, size = links.own_keys(root), 0
        for key in progress("Uploading", keys, unit="files"):
            bucket.upload(key, root / key, leases.require)
            if not _is_same(bucket, key, stored := bucket.stat(key), root / key):
                raise CheckError(f"{bucket.url}/{key} is not what was sent. Run this again.")
            size += stored.size
        files = share(workspace, bucket, bucket.objects(), link.files)
        links.write_link(root, replace(link, files=files))
        _retire(root, keys)
        links.complete(bucket, label)
    return Moved(url=bucket.url, files=len(keys), bytes=size)


def pull(workspace: Workspace, catch_up: Callable[[Workspace], None] = lambda _: None) -> Moved:
    """The bucket is left as it is. `catch_up` is this host's last chance to follow it."""
    root, (bucket, _) = workspace.root, _connect(workspace)
    objects = bucket.objects(quick=True)
    label, link, cache = links.require_label(bucket), links.read_link(root), Cache(root)
    links.require_same(root, bucket, label, link)
    if link is None:
        links.attach(workspace)
    else:
        share(workspace, bucket, objects, link.files)
    with workspace.warehouse.alone():
        catch_up(workspace)
        wanted = {k: s for k, s in bucket.objects().items() if k.partition("/")[0] in STORES}
        # The manifests come last, so that a copy that was cut short names no file that it lacks.
        keys = sorted(wanted, key=lambda key: (key.startswith(f"{WAREHOUSE}/commits/"), key))
        for key in progress("Downloading", keys, unit="files"):
            _download(bucket, key, wanted[key], root / key)
    shutil.rmtree(cache.root, ignore_errors=True)
    (root / LINK_FILE).unlink()
    return Moved(url=bucket.url, files=len(keys), bytes=sum(s.size for s in wanted.values()))


def _connect(workspace: Workspace) -> tuple[Bucket, Leases]:
    if not workspace.config.storage.url:
        raise InputError('Name the bucket first: set url = "s3://BUCKET/FOLDER" under [storage].')
    return connect(workspace.config.storage)


def _occupied(bucket: Bucket) -> InputError:
    return InputError(
        f"{bucket.place} is not empty, and two workspaces cannot be merged. Give storage.url a "
        "folder of its own. To work on what is there, use a new folder with these settings."
    )


def _is_same(bucket: Bucket, key: str, stored: Stored, path: Path) -> bool:
    with path.open("rb") as file:
        pieces = bucket.pieces(key, stored)
        return all(file.read(len(piece)) == piece for piece in pieces) and not file.read(1)


def _download(bucket: Bucket, key: str, stored: Stored, path: Path) -> None:
    if path.exists():
        if not _is_same(bucket, key, stored, path):
            raise InputError(f"{path} is not what the bucket has. Move it aside, and repeat this.")
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with (draft := path.with_name(f".{path.name}.draft")).open("wb") as file:
        file.writelines(bucket.pieces(key, stored))
    replace_durably(path, draft)


def _retire(root: Path, keys: list[str]) -> None:
    """Delete what was moved, and no more. Of a link to a model elsewhere, only the link goes."""
    moved, folders = {root / WAREHOUSE / LOCK}, {root / store for store in STORES}
    for key in keys:
        inside = [root / parent for parent in Path(key).parents[:-2]]
        link = next((folder for folder in reversed(inside) if folder.is_symlink()), None)
        moved.add(gone := link or root / key)
        folders.update(set(inside).intersection(gone.parents))
    for path in moved:
        path.unlink()
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):  # It has hidden files, such as unfinished runs.
            folder.rmdir()
