"""The flow behind every deployment: do one stage if it is due, and wake those that then are."""

import logging
import os
from datetime import UTC, datetime
from pathlib import Path

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.states import Completed

from shopcorpus.cycle.agenda import Agenda, Job, Pool
from shopcorpus.cycle.stages import StageName
from shopcorpus.flows.runs import FLOW, Runs
from shopcorpus.host.opening import open_workspace
from shopcorpus.tasks.artifacts import show_agenda
from shopcorpus.tasks.stages import StageError, run_if_due

log = logging.getLogger(__name__)

ROOT_VARIABLE = "SHOPCORPUS_WORKSPACE"
"""Where a worker's own host has the workspace."""


@flow(name=FLOW, flow_run_name="{stage}", persist_result=False)
def run_stage(stage: StageName, pool: Pool, name: str, root: str, train: bool = True) -> State:
    """One stage of the loop. It is safe to run at any time, and does nothing unless it is due."""
    folder = Path(os.environ.get(ROOT_VARIABLE) or root)
    _log_to_stderr(stage)
    try:
        made = run_if_due(folder, stage, pool, train=train)
    except StageError as error:
        log.error("Failed: %s", error.details())
        raise
    workspace = open_workspace(folder)
    agenda = Agenda(workspace, datetime.now(UTC), train=train).all()
    # The schedule runs `ingest`, and so wakes all. No other idle run may, or two hosts that
    # disagree on what is due would wake each other for ever.
    if stage == "ingest" or not isinstance(made, str):
        for job in (job for job in agenda.values() if isinstance(job, Job)):
            Runs(name).wake(job)
    if isinstance(made, str):
        return Completed(name="Idle", message=made)
    show_agenda(workspace, agenda)
    if made.decision:
        log.info("%s was %s.", made.model, made.decision.outcome)
    return Completed()


def _log_to_stderr(stage: StageName) -> None:
    """Never to Prefect: a warning may quote a row, which `erase` could not reach there."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter(f"%(asctime)s {stage}: %(message)s", "%H:%M:%S"))
    ours = logging.getLogger("shopcorpus")
    ours.handlers, ours.propagate = [handler], False
    ours.setLevel(logging.INFO)
