"""The warehouse's front door: snapshots to read, transactions to write."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from shopcorpus.errors import InputError
from shopcorpus.schemas.corpus import Version
from shopcorpus.warehouse.manifest import CommitLog
from shopcorpus.warehouse.snapshot import Snapshot
from shopcorpus.warehouse.tables import BUILT
from shopcorpus.warehouse.transaction import Transaction


class Warehouse:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._log = CommitLog(root / "commits")

    def head(self) -> Snapshot:
        """Everything ingested so far, with the newest version's problems and examples."""
        return Snapshot(self._root, self._log.newest())

    def versions(self) -> tuple[Version, ...]:
        """Oldest first."""
        return self._log.newest().versions

    def version(self, name: str = "latest") -> Version:
        """Find a version by its id, by the start of its id, or as `latest`."""
        versions = self.versions()
        if not versions:
            raise InputError("This workspace has no version yet. Make one with `shopcorpus build`.")
        if name == "latest":
            return versions[-1]
        found = [version for version in versions if version.id.startswith(name)]
        if len(found) != 1:
            amount = "More than one" if found else "No"
            raise InputError(f"{amount} version starts with {name!r}. See `shopcorpus versions`.")
        return found[0]

    def at(self, version: Version) -> Snapshot:
        """A version's own tables, beside the ingested tables that it was built from."""
        inputs, own = self._log.read(version.built_from), self._log.read(version.published_in)
        built = {name: table for name, table in own.tables.items() if name in BUILT.values()}
        return Snapshot(self._root, replace(own, tables=inputs.tables | built))

    @contextmanager
    def transaction(self, key: bytes | None = None) -> Iterator[Transaction]:
        """Commit all that is put, or on an error none of it. Pass the key when it was used."""
        transaction = Transaction(self.head(), self._log, key)
        try:
            yield transaction
        except BaseException:
            transaction.abandon()
            raise
        transaction.commit()
