"""One workspace's flow runs on a Prefect server: their names, waking them, giving them up."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.events import emit_event
from prefect.settings import get_current_settings
from prefect.states import Crashed

from shopcorpus.cycle.agenda import Job, Pool
from shopcorpus.cycle.stages import StageName
from shopcorpus.errors import InputError

FLOW = "shopcorpus"
DEPLOYMENTS: dict[tuple[StageName, Pool], str] = {
    ("ingest", "cpu"): "ingest",
    ("build", "cpu"): "build",
    ("build", "gpu"): "build-gpu",
    ("train", "gpu"): "train",
    ("evaluate", "gpu"): "evaluate",
    ("promote", "gpu"): "promote",
    ("aim", "gpu"): "aim",
}
_UNDER_WAY = (StateType.PENDING, StateType.RUNNING, StateType.CANCELLING)
_LONGEST_START = timedelta(minutes=5)
"""After this, Prefect gives a starting run's place to another."""


class ServerError(InputError):
    """There is no Prefect server to talk to."""


@contextmanager
def connected() -> Iterator[SyncPrefectClient]:
    """No message repeats the address, which may hold a password."""
    if not get_current_settings().api.url:
        raise ServerError(
            "PREFECT_API_URL is not set. Set it to a Prefect server's address, such as "
            "http://127.0.0.1:4200/api, or use `shopcorpus up`, which starts a server."
        )
    try:
        with get_client(sync_client=True) as client:
            yield client
    except httpx.HTTPStatusError as error:
        raise ServerError(
            f"The server at PREFECT_API_URL answered {error.response.status_code}. Check that the "
            "address ends in /api, and PREFECT_API_KEY or PREFECT_API_AUTH_STRING."
        ) from error
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ServerError(
            f"No Prefect server answers at PREFECT_API_URL ({type(error).__name__}). Check the "
            "address, and that the server is running."
        ) from error


class Runs:
    def __init__(self, name: str) -> None:
        self.name = name
        self.tag = f"shopcorpus:{name}"
        self.resource = {"prefect.resource.id": f"shopcorpus.workspace.{name}"}

    def deployment(self, stage: StageName, pool: Pool) -> str:
        return f"{self.name}.{DEPLOYMENTS[stage, pool]}"

    @staticmethod
    def event(stage: StageName, pool: Pool) -> str:
        return f"shopcorpus.{DEPLOYMENTS[stage, pool]}.due"

    def are_deployed(self) -> bool:
        with connected() as client:
            named = _named([self.deployment("ingest", "cpu")])
            return bool(client.read_deployments(deployment_filter=named))

    def wake(self, job: Job, *, unless_running: bool = False) -> bool:
        """Unless a run is waiting already, which will find the same job."""
        states = (StateType.SCHEDULED, *(_UNDER_WAY if unless_running else ()))
        if not all(map(_is_stuck, self._runs([self.deployment(job.stage, job.pool)], *states))):
            return False
        emit_event(self.event(job.stage, job.pool), self.resource)
        return True

    def give_up(self, pool: Pool) -> None:
        """For a pool whose worker is known to be dead. Its runs would keep their places for long.

        Those that never began go too, or the schedule's would all run, one after the other.
        """
        names = [self.deployment(*each) for each in DEPLOYMENTS if each[1] == pool]
        with connected() as client:
            for run in self._runs(names, StateType.SCHEDULED):
                client.delete_flow_run(run.id)
            for run in self._runs(names, *_UNDER_WAY):
                client.set_flow_run_state(run.id, Crashed(message="Its worker ended."), force=True)

    @staticmethod
    def _runs(deployments: list[str], *states: StateType) -> list[FlowRun]:
        """Not those that the schedule has made ahead of their time."""
        wanted = {
            "state": {"type": {"any_": states}},
            "expected_start_time": {"before_": datetime.now(UTC)},
        }
        with connected() as client:
            return client.read_flow_runs(
                deployment_filter=_named(deployments),
                flow_run_filter=FlowRunFilter.model_validate(wanted),
            )


def _is_stuck(run: FlowRun) -> bool:
    """Its worker died before it began, so it has no heartbeat that could stop."""
    since = datetime.now(UTC) - _LONGEST_START
    return bool(run.state and run.state.is_pending() and run.state.timestamp < since)


def _named(deployments: list[str]) -> DeploymentFilter:
    return DeploymentFilter.model_validate({"name": {"any_": deployments}})
