"""Shards of work on other processes: a pool on this machine, or a Dask cluster."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from shopcorpus.errors import InputError
from shopcorpus.schemas.config.cluster import LOCAL
from shopcorpus.warehouse.snapshot import Snapshot
from shopcorpus.warehouse.workspace import Workspace
from shopcorpus.workers.pool import Pool
from shopcorpus.workers.replica import Needs, Replica
from shopcorpus.workers.shards import ROUTE, W, Workers, batches

__all__ = ["ROUTE", "Needs", "Workers", "batches", "open_workers", "processes"]

_MOST_PROCESSES = 8
"""By default. Each holds the whole shop in memory."""


def processes(workspace: Workspace) -> int:
    """How many would share work on this machine."""
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    cores = len(usable) if usable else os.cpu_count() or 1
    return workspace.config.build.workers or min(_MOST_PROCESSES, cores)


def open_workers(
    workspace: Workspace,
    snapshot: Snapshot,
    start: Callable[[Workspace, Snapshot], W],
    needs: Callable[[], Needs],
) -> AbstractContextManager[Workers[W]]:
    """Each worker calls `start` once. One that may be elsewhere gets a copy of what it `needs`."""
    config, here = workspace.config.cluster, partial(start, workspace, snapshot)
    if not config.scheduler:
        return Pool(processes(workspace), here)
    if not find_spec("prefect_dask"):
        raise InputError(
            "cluster.scheduler needs the `dask` extra. In a clone of shopcorpus, run "
            "`pip install '.[dask]'`, or leave the setting empty."
        )
    from shopcorpus.workers import cluster

    if config.scheduler == LOCAL:
        return cluster.local(config, processes(workspace), partial(_in_place, here))
    return cluster.remote(
        config, lambda: partial(_in_replica, start, Replica.of(workspace, snapshot, needs()))
    )


def _in_place(start: Callable[[], W], _: Path) -> W:
    return start()


def _in_replica(start: Callable[[Workspace, Snapshot], W], replica: Replica, folder: Path) -> W:
    workspace = replica.unpack(folder)
    return start(workspace, workspace.warehouse.head())
