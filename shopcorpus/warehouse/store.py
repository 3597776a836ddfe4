"""The warehouse's front door: snapshots to read, transactions to write, versions by name."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from msgspec.structs import replace

from shopcorpus.errors import InputError
from shopcorpus.schemas.corpus import Version
from shopcorpus.schemas.history import Export
from shopcorpus.warehouse.erasing import Erasing
from shopcorpus.warehouse.files import Files
from shopcorpus.warehouse.manifest import CommitLog, DamageError, Manifest, version_name
from shopcorpus.warehouse.snapshot import Snapshot
from shopcorpus.warehouse.transaction import Transaction

LATEST = "latest"

_TAG = re.compile(rf"(?!(?:[0-9a-f]+|{LATEST})$)\w[\w.-]{{0,63}}")
_work = ContextVar("work", default="")
"""How this thread holds the lock: `writing`, `alone` or not at all."""


class Warehouse:
    def __init__(self, files: Files) -> None:
        self.log, self.erasing = CommitLog(files), Erasing(files)

    def require_format(self) -> None:
        """Refuse a newer release's warehouse. Damage is left for `verify` to describe."""
        with suppress(DamageError):
            self.log.newest()

    def head(self) -> Snapshot:
        """Everything ingested so far, with the newest version's problems and examples.

        All rows are read by way of this, so here an unfinished erasure stops every use of them.
        """
        self._refuse_erasing()
        return Snapshot(self.log.files, *self.log.held())

    def bare_head(self) -> Snapshot:
        """The newest manifest, without its rows, even during an erasure."""
        return Snapshot(self.log.files, replace(self.log.newest(), tables={}))

    def versions(self) -> tuple[Version, ...]:
        """Oldest first."""
        head = self.head()
        return tuple(self.log.published(file).version for file in head.manifest.versions.values())

    def version(self, name: str = LATEST) -> Version:
        """Find a version by its id, by the start of its id, by a tag, or as `latest`."""
        head = self.head()
        return self.log.published(head.manifest.versions[_id_of(name, head.manifest)]).version

    def at(self, version: Version) -> Snapshot:
        """A version's own tables, beside the ingested tables that it was built from."""
        while True:
            head = self.head()
            file = head.manifest.versions[_id_of(version.id, head.manifest)]
            tables = self.log.published(file).tables
            hold = self.log.files.hold(version_name(file))
            # Once it is held and still listed, no later `gc` can miss the hold.
            if self.log.newest().versions.get(version.id) == file:
                return Snapshot(self.log.files, replace(head.manifest, tables=tables), hold)

    def tags(self) -> dict[str, str]:
        """The id that each tag stands for."""
        return self.log.newest().tags

    def tag(self, tag: str, version: str = LATEST, *, move: bool = False) -> None:
        if not _TAG.fullmatch(tag):
            raise InputError(
                f"{tag!r} cannot be a tag. Use up to 64 letters, digits, '-' and '.', "
                f"such as v1, and neither `{LATEST}` nor what could be the start of an id."
            )

        def tagged(head: Manifest) -> Manifest:
            id_ = _id_of(version, head)
            if head.tags.get(tag, id_) != id_ and not move:
                raise InputError(f"The tag {tag} is on {head.tags[tag]}. Move it with --move.")
            return replace(head, tags=head.tags | {tag: id_})

        self._update(tagged)

    def untag(self, tag: str) -> None:
        def untagged(head: Manifest) -> Manifest:
            if tag not in head.tags:
                raise InputError(f"There is no tag {tag!r}. See `shopcorpus versions`.")
            return replace(head, tags={name: id_ for name, id_ in head.tags.items() if name != tag})

        self._update(untagged)

    def record(self, export: Export) -> None:
        self._update(lambda m: replace(m, exports=tuple(dict.fromkeys([*m.exports, export]))))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Have `gc` and `erase` wait, for work that stores what it has read. It may be nested."""
        with self.log.files.locked(alone=False):
            self._refuse_erasing()
            with _working(_work.get() or "writing"):
                yield

    @contextmanager
    def alone(self, *, deleting: bool = False) -> Iterator[None]:
        """Wait for every writer to finish, and have new ones wait."""
        with self.log.files.locked(alone=True), _working("alone"):
            if deleting and self.log.files.locks_expire:
                self.log.fence()  # A writer that was given up for dead names files that will go.
            yield

    @contextmanager
    def transaction(self, key: bytes | None = None) -> Iterator[Transaction]:
        """Commit all that is put, or on an error none of it. Pass the key when it was used."""
        with self.writing():
            transaction = Transaction(self.head(), self.log, key)
            try:
                yield transaction
                transaction.flush()
            except BaseException:
                transaction.abandon()
                raise
            transaction.commit()

    def _refuse_erasing(self) -> None:
        if _work.get() == "alone" or not self.erasing.pending():
            return
        if _work.get() == "writing":
            # It began before the erasure, which waits for it and then clears what it wrote.
            causes = self.erasing.stopped()
        else:
            with self.log.files.locked(alone=False):  # Wait, if the erasure is at work.
                causes = self.erasing.pending()
        if causes:
            raise self.erasing.refusal(causes[0])

    def _update(self, change: Callable[[Manifest], Manifest]) -> None:
        with self.writing():
            self.log.update(change)


@contextmanager
def _working(work: str) -> Iterator[None]:
    before = _work.get()
    _work.set(work)
    try:
        yield
    finally:
        _work.set(before)


def _id_of(name: str, head: Manifest) -> str:
    if not head.versions:
        raise InputError("This workspace has no version yet. Make one with `shopcorpus build`.")
    if name == LATEST:
        return next(reversed(head.versions))
    if name in head.tags:
        return head.tags[name]
    found = [id_ for id_ in (*head.versions, *head.collected) if name and id_.startswith(name)]
    if len(found) != 1:
        amount = "More than one" if found else "No"
        raise InputError(
            f"{amount} version starts with {name!r}, and no tag has that name. "
            "See `shopcorpus versions`."
        )
    if found[0] in head.collected:
        raise InputError(
            f"Version {found[0]} was collected by `shopcorpus gc` on "
            f"{head.collected[found[0]]:%Y-%m-%d}. To keep a version, give it a tag."
        )
    return found[0]
