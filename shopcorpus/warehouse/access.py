"""Keeping a workspace's folders from the other users of the machine."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def make_private(folders: Iterable[Path]) -> None:
    """One that exists is left as it is."""
    for folder in folders:
        with suppress(OSError):  # On a read-only disk nothing will be put there either.
            folder.mkdir(mode=0o700)


def close_to_others(path: Path, *, passable: bool = False) -> None:
    """A group keeps what it was given. So does a link's target, which may serve other ends."""
    taken = stat.S_IROTH | stat.S_IWOTH if passable else stat.S_IRWXO
    with suppress(OSError):  # It is absent, or on a read-only disk.
        found = path.lstat()
        if found.st_uid == os.geteuid() and found.st_mode & taken and not path.is_symlink():
            path.chmod(stat.S_IMODE(found.st_mode) & ~taken)


def close_inbox(inbox: Path) -> None:
    """An account that was given one of its folders, to drop files in, must still get there."""
    with suppress(OSError):
        inside, ours = list(inbox.iterdir()), _owners(inbox)
        is_shared = any(path.is_dir() and _owners(path) != ours for path in inside)
        for path in inside if is_shared else ():
            close_to_others(path)
        close_to_others(inbox, passable=is_shared)


def _owners(path: Path) -> tuple[int, int]:
    found = path.stat()
    return found.st_uid, found.st_gid
