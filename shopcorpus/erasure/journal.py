"""What an erasure under way must remember, once the rows that told it are gone.

It names the customer, so it is the last thing that the erasure deletes.
"""

import shutil
from collections.abc import Collection
from pathlib import Path

import msgspec

from shopcorpus.erasure.inbox import Edit, stamp
from shopcorpus.erasure.subject import Subject
from shopcorpus.errors import InputError
from shopcorpus.schemas.row import Record
from shopcorpus.warehouse.files import replace_durably, write_durably
from shopcorpus.warehouse.workspace import ERASING, Workspace

FORMAT = 1


class Entry(Record, kw_only=True, frozen=True):
    format: int
    subject: Subject
    counts: dict[str, int]
    rows: frozenset[str]
    """The examples and pairs that went."""
    customers: frozenset[str]
    """Whose cache entries go."""
    edits: tuple[Edit, ...] = ()
    """Drafts that are ready. Files that belong together are replaced all, or on the next run."""


class Journal:
    def __init__(self, workspace: Workspace, erasure_id: str) -> None:
        self._root = workspace.root
        self._folder = workspace.root / ERASING / erasure_id
        self._path = self._folder / "entry.json"
        self.scratch = self._folder / "inbox"

    def read(self) -> Entry | None:
        if not self._path.exists():
            return None
        try:
            entry = msgspec.json.decode(self._path.read_bytes(), type=Entry)
        except msgspec.DecodeError as error:
            raise InputError(f"{self._path} is damaged ({error}). Delete its folder.") from error
        if entry.format > FORMAT:
            raise InputError(f"{self._path} is from a newer release. Upgrade shopcorpus.")
        return entry

    def open(self) -> None:
        self._folder.parent.mkdir(mode=0o700, exist_ok=True)
        self._folder.mkdir(exist_ok=True)

    def write(self, entry: Entry) -> None:
        self.open()
        (draft := self._path.with_suffix(".draft")).unlink(missing_ok=True)
        write_durably(draft, msgspec.json.encode(entry))
        replace_durably(self._path, draft)

    def apply(self, edits: Collection[Edit]) -> None:
        """A file that has changed since its draft was made is left for the next look."""
        for edit in edits:
            path = self._root / edit.file
            beside = path.with_name(f".{path.name}.erasing")
            if path.exists() and stamp(path) == edit.stamp:
                if edit.draft:
                    shutil.copyfile(self._root / edit.draft, beside)
                    shutil.copymode(path, beside)
                    replace_durably(path, beside)
                else:
                    path.unlink()
            beside.unlink(missing_ok=True)

    def require_begun_here(self) -> None:
        if not self._folder.exists():
            raise InputError(
                "This customer's erasure was begun on another host, and is not finished. Run it "
                f"again there. If that host is gone, make the folder {self._folder} and repeat."
            )

    def empty(self) -> None:
        """The folder stays, to show where the erasure was begun."""
        _remove(self.scratch)
        for path in self._folder.glob("entry.*"):
            path.unlink()

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        _remove(self._folder)


def discard_others(workspace: Workspace, unfinished: Collection[str]) -> None:
    """Those of previews and erasures that were killed before they changed anything."""
    for folder in (workspace.root / ERASING).glob("*"):
        if folder.name not in unfinished:
            _remove(folder)


def _remove(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)
