"""A stage as a Prefect task."""

from pathlib import Path

from prefect import Task, task
from prefect.cache_policies import NO_CACHE

from shopcorpus.pipeline.cycle import Cycle, Stage
from shopcorpus.tasks.cluster import shards_as_tasks
from shopcorpus.warehouse.workspace import Workspace


def as_task(stage: Stage) -> Task[[Path, Cycle], Cycle]:
    # A stage's real input is the warehouse, which a cache key of its arguments would miss.
    @task(name=stage.__name__, description=stage.__doc__, cache_policy=NO_CACHE)
    def run(root: Path, cycle: Cycle) -> Cycle:
        with shards_as_tasks():
            return stage(Workspace.open(root), cycle)

    return run
