"""Giving up old versions, and freeing the disk of what nothing needs."""

from collections import defaultdict

from msgspec.structs import replace

from shopcorpus.schemas.conversation import REDACTION
from shopcorpus.schemas.corpus import Pin
from shopcorpus.schemas.row import Record, Reject
from shopcorpus.warehouse.manifest import data_name
from shopcorpus.warehouse.tables import TABLES
from shopcorpus.warehouse.upkeep import History, Places, being_read, sweep
from shopcorpus.warehouse.workspace import Workspace

_WORTH_REWRITING = 0.25
"""The share of a file's rows that nothing needs."""
_OLD_TEXT = (Reject, Pin)
"""Small tables that may hold what an earlier redaction left, though no version does."""


class Collection(Record, kw_only=True, frozen=True):
    done: bool
    """False for a preview."""
    removed: tuple[str, ...]
    kept: dict[str, tuple[str, ...]]
    """Why each other version stays."""
    files: int
    bytes: int
    """Freed. A preview estimates the part of it that comes from rewriting files."""


def collect(workspace: Workspace, *, keep: int = 1, preview: bool = False) -> Collection:
    """`keep` is how many of the newest versions stay in any case."""
    warehouse = workspace.warehouse
    with warehouse.alone(deleting=not preview):
        kept = _needed(workspace, keep)
        removed = [version.id for version in warehouse.versions() if version.id not in kept]
        history = History(warehouse, without=removed)
        # What an earlier redaction left must go, however little of a file it is.
        is_old = any(v.redaction < REDACTION for v in warehouse.versions() if v.id in removed)
        superseded = {
            record: history.superseded(
                record, 0 if is_old or record in _OLD_TEXT else _WORTH_REWRITING
            )
            for record in TABLES
        }
        if preview:
            sizes = sweep(warehouse, history, preview=True) | _savings(
                workspace, history, superseded
            )
            freed = sum(sizes.values())
        else:
            before = warehouse.log.files.total_size()
            # Deleting comes before rewriting, which a full disk would have no room for.
            sizes = sweep(warehouse, History(warehouse))
            history.commit(history.manifest, {})
            sizes |= sweep(warehouse, history := History(warehouse))
            tables, versions = history.rewritten(superseded)
            history.commit(replace(history.manifest, tables=tables), versions)
            sizes |= sweep(warehouse, History(warehouse))
            freed = max(0, before - warehouse.log.files.total_size())
    return Collection(
        done=not preview, removed=tuple(removed), kept=kept, files=len(sizes), bytes=freed
    )


def _needed(workspace: Workspace, keep: int) -> dict[str, tuple[str, ...]]:
    ids = [version.id for version in workspace.warehouse.versions()]
    reasons = defaultdict(list)
    for id_ in ids[-max(1, keep) :]:
        reasons[id_].append("newest" if id_ == ids[-1] else "recent")
    for tag, id_ in workspace.warehouse.tags().items():
        reasons[id_].append(f"tag {tag}")
    for model in workspace.models.records():
        reasons[model.version].append(f"model {model.name}")
    for name, id_ in workspace.models.pending().items():
        reasons[id_].append(f"unfinished model {name}")
    for id_ in being_read(workspace.warehouse):
        reasons[id_].append("being read")
    return {id_: tuple(reasons[id_]) for id_ in ids if id_ in reasons}


def _savings(workspace: Workspace, history: History, superseded: Places) -> dict[str, int]:
    sizes = {}
    for record, parts in superseded.items():
        for file in (file for file in history.parts(record) if file.name in parts):
            name = data_name(TABLES[record], file.name)
            sizes[name] = (
                workspace.warehouse.log.files.size(name) * len(parts[file.name]) // file.rows
            )
    return sizes
