"""Which bucket a folder belongs to, so that two workspaces' data are never mixed."""

import uuid
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from shopcorpus.errors import InputError
from shopcorpus.schemas.row import Record
from shopcorpus.warehouse.bucket.cache import Cache, keys_below
from shopcorpus.warehouse.bucket.client import Bucket
from shopcorpus.warehouse.bucket.files import connect
from shopcorpus.warehouse.bucket.shared import Agreed, share
from shopcorpus.warehouse.files import LOCK, replace_durably, write_durably
from shopcorpus.warehouse.transaction import require_key
from shopcorpus.warehouse.workspace import LINK_FILE, STORES, WAREHOUSE, Workspace

FORMAT = 1
LABEL = "bucket.json"


class Label(Record, kw_only=True, frozen=True, omit_defaults=False):
    """In the bucket."""

    format: int = FORMAT
    id: str
    complete: bool
    """False while `storage push` is moving a workspace there."""


class Link(Record, kw_only=True, frozen=True, omit_defaults=False):
    """In each folder that has used it."""

    format: int = FORMAT
    id: str
    place: str
    files: dict[str, Agreed] = {}


T = TypeVar("T", Label, Link)


def attach(workspace: Workspace) -> None:
    """Refuse a bucket that is not this workspace's, and bring the folder up to date with it."""
    root, cache = workspace.root, Cache(workspace.root)
    bucket, _ = connect(workspace.config.storage)
    if own := own_keys(root):
        raise InputError(
            f"{root} has data of its own, such as {own[0]}, and storage.url names {bucket.url}. "
            "Move it there with `shopcorpus storage push`, or empty storage.url to go on here."
        )
    cached = cache.keys()
    objects = bucket.objects(quick=True)
    label, link = require_label(bucket), read_link(root)
    require_same(root, bucket, label, link)
    if not label.complete:
        raise InputError(
            f"A workspace is being moved to {bucket.url}. If that was interrupted, run "
            "`shopcorpus storage push` again where it was begun."
        )
    if link is None or link.place != bucket.place:
        bucket.require_conditions()
        require_our_key(workspace)
    cache.drop_stale(cached, objects)
    files = share(workspace, bucket, objects, link.files if link else {})
    new = Link(id=label.id, place=bucket.place, files=files)
    if new != link:
        write_link(root, new)


def own_keys(root: Path) -> list[str]:
    """What a workspace stores in its own folders."""
    keys = (key for store in STORES for key in keys_below(root, root / store))
    return [key for key in keys if key != f"{WAREHOUSE}/{LOCK}"]


def require_label(bucket: Bucket) -> Label:
    if label := read_label(bucket):
        return label
    raise InputError(
        f"{bucket.place} holds no workspace. Correct storage.url, or put this one there with "
        "`shopcorpus storage push`."
    )


def require_same(root: Path, bucket: Bucket, label: Label, link: Link | None) -> None:
    if link and link.id != label.id:
        raise InputError(
            f"{bucket.place} holds another workspace than the one that {root} belongs to, which "
            f"was in {link.place}. Correct storage.url, or use a new folder for the other."
        )


def require_our_key(workspace: Workspace) -> None:
    key = None
    with suppress(InputError):  # Whatever needs the key will say that it is missing.
        key = workspace.key
    if key:
        require_key(workspace.warehouse.bare_head(), key)


def read_label(bucket: Bucket) -> Label | None:
    try:
        return _decoded(bucket.get(LABEL), Label, f"{bucket.url}/{LABEL}")
    except FileNotFoundError:
        return None


def complete(bucket: Bucket, label: Label) -> None:
    bucket.put(LABEL, msgspec.json.encode(replace(label, complete=True)))


def read_link(root: Path) -> Link | None:
    path = root / LINK_FILE
    return _decoded(path.read_bytes(), Link, str(path)) if path.exists() else None


def write_link(root: Path, link: Link) -> None:
    write_durably(draft := root / f"{LINK_FILE}.{uuid.uuid4().hex}", msgspec.json.encode(link))
    replace_durably(root / LINK_FILE, draft)


def _decoded(data: bytes, kind: type[T], where: str) -> T:
    try:
        stored = msgspec.json.decode(data, type=dict)
        if msgspec.convert(stored.get("format"), int) > FORMAT:
            raise InputError(f"{where} is from a newer release. Upgrade shopcorpus.")
        return msgspec.convert(stored, kind)
    except msgspec.DecodeError as error:
        raise InputError(f"{where} is damaged ({error}). Restore it from a backup.") from error
