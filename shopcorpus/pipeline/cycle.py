"""One whole cycle, as an ordered list of stages that pass on ids, not data."""

import logging
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from shopcorpus.errors import CheckError, InputError
from shopcorpus.ingest.stage import ingest
from shopcorpus.llm.loading import require_train_extra
from shopcorpus.pipeline import evaluating, exporting, training
from shopcorpus.pipeline.build import build
from shopcorpus.schemas.evaluation import Evaluation
from shopcorpus.schemas.row import Record
from shopcorpus.training.export import Form
from shopcorpus.warehouse.workspace import KINDS, Kind, Workspace

log = logging.getLogger(__name__)


class Cycle(Record, kw_only=True, frozen=True, omit_defaults=False):
    """What a cycle has made so far."""

    accepted: dict[Kind, int] = {}
    rejected: dict[Kind, int] = {}
    version: str = ""
    export: str = ""
    model: str | None = None
    evaluation: Evaluation | None = None


Stage = Callable[[Workspace, Cycle], Cycle]


def stages(*, train: bool) -> list[Stage]:
    data: list[Stage] = [ingest_inbox, build_version, export_version]
    return [*data, train_model, evaluate_model] if train else data


def check_ready(workspace: Workspace, *, train: bool) -> None:
    """Refuse at once what would otherwise fail only after the slow start of a flow."""
    if train:
        require_train_extra()
    if not workspace.warehouse.head().manifest.tables and not _waiting(workspace):
        raise InputError(
            f"{workspace.root} is empty. Put exports in inbox/logs, inbox/catalog, inbox/orders "
            "and inbox/policies, or add them with `shopcorpus ingest`."
        )


def ingest_inbox(workspace: Workspace, cycle: Cycle) -> Cycle:
    accepted, rejected = {}, {}
    for kind, folder in _waiting(workspace).items():
        report = ingest(workspace, kind, [folder])
        accepted[kind], rejected[kind] = report.accepted, report.rejected
        log.info("Ingested %s: %d accepted, %d rejected.", kind, report.accepted, report.rejected)
    return replace(cycle, accepted=accepted, rejected=rejected)


def build_version(workspace: Workspace, cycle: Cycle) -> Cycle:
    log.info("Building a version.")
    return replace(cycle, version=build(workspace).id)


def export_version(workspace: Workspace, cycle: Cycle) -> Cycle:
    folder = workspace.root / "exports" / cycle.version
    exporting.export(workspace, cycle.version, Form(), folder)
    return replace(cycle, export=str(folder))


def train_model(workspace: Workspace, cycle: Cycle) -> Cycle:
    record = training.train(workspace, cycle.version, workspace.config.train)
    return replace(cycle, model=record.name)


def evaluate_model(workspace: Workspace, cycle: Cycle) -> Cycle:
    assert cycle.model
    log.info("Evaluating %s.", cycle.model)
    result = evaluating.evaluate(workspace, cycle.model, cycle.version, workspace.config.eval)
    if not result.reliable:
        raise CheckError(
            f"Too many episodes of {cycle.model} ended in faults that were not the model's. "
            f"See `shopcorpus episodes {result.id[:8]} --faults`."
        )
    return replace(cycle, evaluation=result)


def _waiting(workspace: Workspace) -> dict[Kind, Path]:
    folders = {kind: workspace.inbox(kind) for kind in KINDS}
    return {kind: folder for kind, folder in folders.items() if any(folder.glob("[!.]*"))}
