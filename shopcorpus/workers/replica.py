"""As much of a workspace as a stage reads, for a worker that does not share our disk."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from shopcorpus.schemas.config import Config
from shopcorpus.schemas.row import Row
from shopcorpus.warehouse.manifest import Tables, data_files
from shopcorpus.warehouse.snapshot import Snapshot
from shopcorpus.warehouse.tables import TABLES
from shopcorpus.warehouse.workspace import Workspace

# The others say where models, storage and webhooks are, and an address can hold a secret.
_SECTIONS = (
    *("shop", "privacy", "tools", "environments", "knowledge", "agent", "media"),
    *("logs", "build", "gate", "train"),
)


@dataclass(frozen=True)
class Needs:
    tables: Collection[type[Row]]
    """Those whose rows are read. The others can only be counted."""
    files: Mapping[str, Path] = field(default_factory=dict)
    """By the name that a worker looks for, from the workspace's root."""
    adapt: Callable[[Workspace], Workspace] | None = None
    """On the worker, points settings at those copies."""


@dataclass(frozen=True, repr=False)
class Replica:
    root: Path
    config: Config
    files: dict[str, bytes]
    tables: Tables
    data: dict[str, bytes]
    adapt: Callable[[Workspace], Workspace] | None

    @classmethod
    def of(cls, workspace: Workspace, snapshot: Snapshot, needs: Needs) -> Self:
        parts = data_files({TABLES[record]: snapshot.table(record) for record in needs.tables})
        return cls(
            workspace.root,
            Config(**{name: getattr(workspace.config, name) for name in _SECTIONS}),
            {name: path.read_bytes() for name, path in needs.files.items()},
            snapshot.manifest.tables,
            {name: workspace.warehouse.log.checked(name, file) for name, file in parts.items()},
            needs.adapt,
        )

    def unpack(self, folder: Path) -> Workspace:
        """`folder` stands for `/`, so that even a file from outside the workspace has its place."""

        def place(name: str) -> Path:
            return folder / os.path.normpath(self.root / name).lstrip("/")

        for name, data in self.files.items():
            place(name).parent.mkdir(parents=True, exist_ok=True)
            place(name).write_bytes(data)
        workspace = Workspace(place("."), self.config)
        workspace.root.mkdir(parents=True, exist_ok=True)
        log = workspace.warehouse.log
        for name, data in self.data.items():
            log.files.write(name, data)
        log.update(lambda empty: replace(empty, tables=self.tables))
        return self.adapt(workspace) if self.adapt else workspace
