"""A stage as a Prefect task."""

import traceback
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE

from shopcorpus.cycle.agenda import Pool
from shopcorpus.cycle.jobs import do_if_due, do_now
from shopcorpus.cycle.stages import Cycle, StageName
from shopcorpus.cycle.webhook import notify
from shopcorpus.errors import CheckError, GateError, InputError
from shopcorpus.host.opening import open_workspace
from shopcorpus.tasks import artifacts
from shopcorpus.tasks.cluster import shards_as_tasks
from shopcorpus.warehouse.workspace import Workspace

T = TypeVar("T", bound=Cycle | str)


class StageError(Exception):
    """What Prefect is told in place of an error, whose own words may quote a customer."""

    def __init__(self, stage: StageName, cause: Exception) -> None:
        what = (
            "failed the gate" if isinstance(cause, GateError) else f"raised {type(cause).__name__}"
        )
        super().__init__(f"The {stage} stage {what}. The worker's own output has the details.")
        self.cause = cause

    def __reduce__(self) -> tuple[type[Exception], tuple[str]]:
        return RuntimeError, (str(self),)  # Prefect pickles a flow's error to disk, unasked.

    def details(self) -> str:
        if isinstance(self.cause, InputError | CheckError):
            return str(self.cause)
        return "".join(traceback.format_exception(self.cause))


def run_now(root: Path, stage: StageName, cycle: Cycle) -> Cycle:
    return _as_task(root, stage, lambda workspace: do_now(workspace, stage, cycle))


def run_if_due(root: Path, stage: StageName, pool: Pool, *, train: bool) -> Cycle | str:
    return _as_task(root, stage, lambda workspace: do_if_due(workspace, stage, pool, train=train))


def _as_task(root: Path, stage: StageName, work: Callable[[Workspace], T]) -> T:
    # A stage's real input is the warehouse, which a cache key of its arguments would miss.
    @task(name=stage, cache_policy=NO_CACHE, persist_result=False)
    def run() -> T:
        workspace = open_workspace(root)
        try:
            with shards_as_tasks():
                made = work(workspace)
            if isinstance(made, Cycle):
                artifacts.show(workspace, stage, made)
        except GateError as error:
            notify(workspace, stage, "gate failed", error.checks)
            artifacts.show_failed_gate(workspace, error.checks)
            raise StageError(stage, error) from None
        except Exception as error:
            notify(workspace, stage, "failed")
            raise StageError(stage, error) from None
        return made

    return run()
