"""Registering a workspace's loop with a Prefect server."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from importlib.metadata import version as release_of
from typing import get_args

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.objects import StateType, VersionInfo
from prefect.deployments.runner import RunnerDeployment
from prefect.events import DeploymentEventTrigger
from prefect.events.actions import ChangeFlowRunState
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.exceptions import ObjectAlreadyExists
from prefect.schedules import Interval
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from shopcorpus.cycle.agenda import Pool
from shopcorpus.cycle.naming import name_of
from shopcorpus.cycle.stages import StageName
from shopcorpus.errors import InputError
from shopcorpus.flows.loop import run_stage
from shopcorpus.flows.runs import DEPLOYMENTS, Runs, connected
from shopcorpus.schemas.row import Record
from shopcorpus.warehouse.workspace import Workspace

_HEARTBEAT_SECONDS = 30
_SILENCE = timedelta(seconds=4 * _HEARTBEAT_SECONDS)
_ENDED = ("Completed", "Idle", "Failed", "Cancelled", "Crashed")
_ANCHOR = datetime(2020, 1, 1, tzinfo=UTC)
"""A fixed one, so that deploying again does not move the schedule."""


class Deployed(Record, frozen=True):
    name: str
    pool: Pool
    id: str


def deploy(workspace: Workspace, *, train: bool = True) -> list[Deployed]:
    """The pools are shared. Each workspace has a queue in both, which only its workers take."""
    runs, made = Runs(name_of(workspace)), []
    release = VersionInfo(type="prefect:simple", version=release_of("shopcorpus"))
    with connected() as client:
        for pool in get_args(Pool):
            _create_pool(client, pool)
        for stage, pool in DEPLOYMENTS:
            deployment = _deployment(workspace, runs, stage, pool, train)
            id_ = deployment.apply(version_info=release)
            made.append(Deployed(deployment.name, pool, str(id_)))
        automation = _crash_when_silent(runs)
        if earlier := client.read_automations_by_name(automation.name):
            client.update_automation(earlier[0].id, automation)
        else:
            client.create_automation(automation)
    return made


def _create_pool(client: SyncPrefectClient, pool: Pool) -> None:
    template = ProcessWorker.get_default_base_job_template()
    with suppress(ObjectAlreadyExists):
        client.create_work_pool(
            WorkPoolCreate(name=pool, type="process", base_job_template=template)
        )
    if (kind := client.read_work_pool(pool).type) != "process":
        raise InputError(
            f"The server's work pool `{pool}` has the type {kind}, and the loop needs `process`. "
            "Delete that pool, or use another server."
        )


def _deployment(
    workspace: Workspace, runs: Runs, stage: StageName, pool: Pool, train: bool
) -> RunnerDeployment:
    name, schedule = runs.deployment(stage, pool), None
    due = {"expect": {runs.event(stage, pool)}, "match": runs.resource}
    triggers = [DeploymentEventTrigger.model_validate({"name": f"{name} is due", **due})]
    if stage == "ingest":  # It wakes whichever stage is due, and so resumes any.
        every = timedelta(minutes=workspace.config.loop.schedule_minutes)
        schedule = Interval(every, anchor_date=_ANCHOR, slug="inbox")
        crashed = {
            "name": f"{runs.name} resumes after a crash",
            "expect": {"prefect.flow-run.Crashed"},
            "match_related": _tagged(runs),
            "within": _SILENCE,  # At most once in this time, as `ingest` may be what crashes.
        }
        triggers.append(DeploymentEventTrigger.model_validate(crashed))
    root = str(workspace.root)
    return RunnerDeployment.from_flow(
        run_stage,
        name,
        schedule=schedule,
        concurrency_limit=1,
        parameters={"stage": stage, "pool": pool, "name": runs.name, "root": root, "train": train},
        triggers=list(triggers),
        tags=[runs.tag],
        version=release_of("shopcorpus"),
        work_pool_name=pool,
        work_queue_name=runs.name,
        job_variables={"env": {"PREFECT_FLOWS_HEARTBEAT_FREQUENCY": str(_HEARTBEAT_SECONDS)}},
        entrypoint_type=EntrypointType.MODULE_PATH,
    )


def _crash_when_silent(runs: Runs) -> AutomationCore:
    """Prefect by itself leaves the run of a killed worker Running for ever."""
    heartbeat = "prefect.flow-run.heartbeat"
    trigger = {
        "match": {"prefect.resource.id": "prefect.flow-run.*"},
        "match_related": _tagged(runs),
        "after": {heartbeat},
        "expect": {heartbeat, *(f"prefect.flow-run.{state}" for state in _ENDED)},
        "for_each": {"prefect.resource.id"},
        "posture": Posture.Proactive,
        "within": _SILENCE,
    }
    crash = {"state": StateType.CRASHED, "message": "Its heartbeat stopped."}
    return AutomationCore(
        name=f"{runs.name} notices a killed worker",
        trigger=EventTrigger.model_validate(trigger),
        actions=[ChangeFlowRunState.model_validate(crash)],
    )


def _tagged(runs: Runs) -> dict[str, str]:
    return {"prefect.resource.id": f"prefect.tag.{runs.tag}", "prefect.resource.role": "tag"}
