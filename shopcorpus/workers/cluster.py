"""Workers that belong to a Dask cluster. Dask runs a dead worker's shards again on another."""

import asyncio
import concurrent.futures
import logging
import os
import pickle
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask
from distributed import Client, KilledWorker, LocalCluster
from distributed.client import ClosedClientError

from shopcorpus.errors import InputError
from shopcorpus.schemas.config.cluster import ClusterConfig
from shopcorpus.schemas.hosts import is_loopback_url
from shopcorpus.workers.job import Job, Parcel, ShardError, Sweeper, release, require_release, shard
from shopcorpus.workers.pool import out_of_earshot
from shopcorpus.workers.shards import ROUTE, W, Workers

log = logging.getLogger(__name__)

_LOOPBACK = "127.0.0.1"
_POLL_SECONDS = 1
_TRIES = 3
_CUT_OFF = (OSError, ClosedClientError, concurrent.futures.CancelledError, asyncio.CancelledError)


@contextmanager
def local(config: ClusterConfig, count: int, start: Callable[[Path], W]) -> Iterator[Workers[W]]:
    log.info("Starting a local Dask cluster.")
    with ExitStack() as stack:
        scratch = stack.enter_context(TemporaryDirectory(prefix="shopcorpus-dask-"))
        # Dask would set these in our own environment, and so hold later training to one thread.
        unset = dict.fromkeys(dask.config.get("distributed.nanny.pre-spawn-environ"))
        settings = {"distributed.nanny.pre-spawn-environ": unset, "temporary-directory": scratch}
        stack.enter_context(dask.config.set(settings))
        if "PYTHONHASHSEED" not in os.environ:
            stack.callback(os.environ.pop, "PYTHONHASHSEED", None)
        with out_of_earshot():
            cluster = stack.enter_context(_empty_cluster())
        client = stack.enter_context(Client(cluster, set_as_default=False))
        cluster.scale(count)
        with suppress(TimeoutError):  # The work can begin with fewer.
            client.wait_for_workers(count, config.wait_seconds)
        yield stack.enter_context(_job(client, config, "shopcorpus", lambda: start))


def _empty_cluster() -> LocalCluster:
    return LocalCluster(
        n_workers=0,
        threads_per_worker=1,
        host=_LOOPBACK,  # With a wildcard, Dask finds its address by the route to a public one.
        security=True,  # A certificate for this run, or any user here could run code as us.
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},  # Its health page remains.
        memory_limit=0,
        silence_logs=logging.CRITICAL,
    )


@contextmanager
def remote(config: ClusterConfig, pack: Callable[[], Callable[[Path], W]]) -> Iterator[Workers[W]]:
    """`pack` reads whole tables, so it is called only once the cluster has answered."""
    tls = config.scheduler.startswith("tls")
    if not tls and not is_loopback_url(config.scheduler):
        log.warning("Without tls://, customers' text and the key cross the network unencrypted.")
    log.info("Connecting to the Dask scheduler at %s.", config.scheduler)
    try:
        client = _Client(config.scheduler, timeout=config.wait_seconds, set_as_default=False)
    except (OSError, RuntimeError, TypeError, ImportError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {config.scheduler} ({str(error).rstrip('.')}). "
            "Start it, or correct cluster.scheduler in shopcorpus.toml."
            + tls
            * " The certificates go in Dask's settings, under distributed.comm.tls."
        ) from error
    with client:
        name = f"shopcorpus-{uuid.uuid4().hex}"
        with _connected(config):
            _check_releases(client)
            try:
                client.register_plugin(Sweeper(name, client.id))
            except ImportError as error:
                raise InputError(
                    f"The Dask scheduler at {config.scheduler} needs shopcorpus[dask] too: {error}."
                ) from error
        with _job(client, config, name, pack) as workers:
            yield workers


class _Client(Client):  # type: ignore[misc]
    def start(self, **options: Any) -> None:
        try:
            super().start(**options)
        except BaseException:
            self.close()  # Left half open, it would hold up our exit for minutes.
            raise


def _check_releases(client: Client) -> None:
    """Before anything is sent. A worker that joins later checks for itself."""
    for worker, theirs in client.run(release, on_error="return").items():
        if not isinstance(theirs, OSError):  # It has just died, and Dask will drop it.
            found = theirs if isinstance(theirs, str) else f"no usable shopcorpus ({theirs})"
            require_release(f"The Dask worker {worker}", found, release())


@contextmanager
def _job(
    client: Client, config: ClusterConfig, name: str, pack: Callable[[], Callable[[Path], W]]
) -> Iterator[Workers[W]]:
    _register(client, config, Job(name, Parcel(pickle.dumps(pack()))))
    quiet = {"distributed.admin.large-graph-warning-threshold": "1 TB"}
    route, direct = ROUTE.get(), partial(client.submit, shard, pure=False)
    with dask.config.set(quiet), route(client) if route else nullcontext(direct) as submit:
        yield _Cluster(client, config, partial(submit, name))


def _register(client: Client, config: ClusterConfig, job: Job) -> None:
    """The scheduler fails the whole call if one worker dies during it, and then drops that one."""
    for _ in range(_TRIES - 1):
        with suppress(OSError):
            client.register_plugin(job)
            return
    with _connected(config):
        client.register_plugin(job)


class _Cluster(Workers[W]):
    def __init__(
        self, client: Client, config: ClusterConfig, submit: Callable[[Parcel], Any]
    ) -> None:
        self._client, self._config, self._submit = client, config, submit
        self.count = 1
        self._polled = self._staffed = time.monotonic()
        with _connected(config):
            self._poll()

    def submit(self, packed: bytes) -> Callable[[], bytes]:
        with _connected(self._config):
            future = self._submit(Parcel(packed))
        # Fetched in the background, since `result` would wait for ever on an empty cluster.
        fetch = future.client.gather(future, asynchronous=True)
        loop = future.client.loop.asyncio_loop
        return partial(self._wait, asyncio.run_coroutine_threadsafe(fetch, loop))

    def _wait(self, result: concurrent.futures.Future[Parcel]) -> bytes:
        self._staffed = time.monotonic()
        with _connected(self._config):
            while not result.done():
                concurrent.futures.wait([result], _POLL_SECONDS)
                if time.monotonic() - self._polled >= _POLL_SECONDS and not result.done():
                    self._poll()
            try:
                return result.result().data
            except ShardError as error:
                raise error.opened() from None
            except KilledWorker as error:
                raise InputError(
                    "Several Dask workers died on the same shard, perhaps for lack of memory. "
                    "Each holds the whole shop, so give them more, or start fewer."
                ) from error

    def _poll(self) -> None:
        workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        before, self.count = self.count, sum(w["status"] == "running" for w in workers)
        self._polled, limit = time.monotonic(), self._config.wait_seconds
        if self.count:
            self._staffed = self._polled
        elif self._polled - self._staffed > limit:
            state = "all its workers have been paused for lack of memory"
            raise InputError(
                f"Gave up on the Dask cluster after {limit} s: "
                f"{state if workers else 'it has no worker'}. Start one with `dask worker "
                f"{self._client.scheduler.address}`, or raise cluster.wait_seconds."
            )
        elif before:
            log.warning("The Dask cluster has no running worker. Waiting up to %d s.", limit)


@contextmanager
def _connected(config: ClusterConfig) -> Iterator[None]:
    try:
        yield
    except _CUT_OFF as error:
        raise InputError(
            f"Lost the connection to the Dask scheduler ({config.scheduler}). "
            "Nothing was stored, so run this again once it is back."
        ) from error
