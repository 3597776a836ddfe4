"""The flow behind `run` and `demo`."""

from pathlib import Path

from prefect import flow

from shopcorpus.cycle.stages import Cycle, stages
from shopcorpus.tasks.stages import run_now
from shopcorpus.warehouse.workspace import Workspace


@flow(name="shopcorpus-cycle", persist_result=False)
def run_cycle(root: Path, train: bool = False) -> Cycle:
    """Ingest the inbox, build and export a version, and optionally train a model and judge it."""
    cycle = Cycle()
    for stage in stages(Workspace.open(root).config, train=train):
        cycle = run_now(root, stage, cycle)
    return cycle
