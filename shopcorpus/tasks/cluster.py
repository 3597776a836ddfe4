"""In a flow, each shard that goes to Dask is a Prefect task run, through prefect-dask.

Prefect stores a task's state and no parameter. A shard's result is neither cached nor persisted.
"""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from prefect import get_client, task
from prefect.cache_policies import NO_CACHE
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import PREFECT_API_URL, temporary_settings

from shopcorpus.schemas.hosts import is_loopback_url
from shopcorpus.workers import ROUTE

log = logging.getLogger(__name__)

_FLUSH_SECONDS = 30


@contextmanager
def shards_as_tasks() -> Iterator[None]:
    """Wrap a stage in this. It does nothing unless the stage uses a cluster."""
    token = ROUTE.set(_through_prefect)
    try:
        yield
    finally:
        ROUTE.reset(token)


@contextmanager
def _through_prefect(client: Any) -> Iterator[Any]:
    from prefect_dask import PrefectDaskClient

    from shopcorpus.workers.job import Parcel, shard

    # A flow's temporary server is not in the settings, so each worker would start another.
    api = str(get_client(sync_client=True).api_url)
    addresses = [client.scheduler.address, *client.nthreads()]
    reports = not is_loopback_url(api) or all(map(is_loopback_url, addresses))
    if not reports:
        log.info("Dask's workers cannot reach %s, so Prefect will not list their shards.", api)
    work = task(cache_policy=NO_CACHE, persist_result=False)(shard) if reports else shard
    with PrefectDaskClient(addresses[0], security=client.security, set_as_default=False) as ours:

        def submit(job: str, parcel: Parcel) -> Any:
            with temporary_settings({PREFECT_API_URL: api}):
                return ours.submit(work, job, parcel, pure=False)

        yield submit
        if reports:
            with suppress(OSError):  # The rows are all here, whatever becomes of their reports.
                ours.run(_flush, on_error="ignore")


async def _flush() -> None:
    """Workers report in the background, and the server or the cluster may be about to stop."""
    for service in (EventsWorker, APILogWorker):
        await asyncio.to_thread(service.drain_all, _FLUSH_SECONDS, at_exit=False)
