"""The flow behind `run` and `demo`."""

from pathlib import Path

from prefect import flow

from shopcorpus.pipeline.cycle import Cycle, stages
from shopcorpus.tasks.stages import as_task


@flow(name="shopcorpus-cycle")
def run_cycle(root: Path, train: bool = False) -> Cycle:
    """Ingest the inbox, build and export a version, and optionally train and evaluate on it."""
    cycle = Cycle()
    for stage in stages(train=train):
        cycle = as_task(stage)(root, cycle)
    return cycle
