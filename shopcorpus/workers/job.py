"""One command's work, as a Dask worker sees it: what it holds for the shards, and for how long."""

import asyncio
import gc
import pickle
import sys
import threading
import traceback
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from distributed import SchedulerPlugin, WorkerPlugin, get_worker

from shopcorpus.errors import InputError
from shopcorpus.workers.shards import perform

# Their word lists and arithmetic end up in rows.
_LIBRARIES = (
    *("faker", "pyspellchecker", "pystemmer", "onnxruntime", "tokenizers", "wordfreq", "pycld2"),
    *("rjieba", "sudachipy", "sudachidict-small", "phonenumberslite", "python-stdnum"),
)


class Parcel:
    """Bytes that neither Dask nor Prefect looks into, or prints when a task fails."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    def __sizeof__(self) -> int:
        return len(self.data)


class ShardError(Exception):
    """What Dask and Prefect log in place of an error, whose own words may quote a customer."""

    def __str__(self) -> str:
        return "The command that sent this shard has the details."

    def opened(self) -> Exception:
        error: Exception = pickle.loads(self.args[0].data)
        return error


class Job(WorkerPlugin):  # type: ignore[misc]
    """As a plugin, it also reaches a worker that joins later or replaces a dead one."""

    def __init__(self, name: str, start: Parcel) -> None:
        self.name, self._start, self._release = name, start, release()

    def setup(self, worker: Any) -> None:
        self._address = worker.address
        # If this worker is killed, the next one to start on its machine clears this place.
        self._folder = TemporaryDirectory(prefix=f"{self.name}-", dir=worker.local_directory)
        self._lock = threading.Lock()
        self._state: Any = None
        self._failure: Exception | None = None
        self._ended = False

    async def teardown(self, worker: Any) -> None:
        self._ended = True
        await asyncio.to_thread(self._drop)

    def run(self, packed: bytes) -> bytes:
        with self._lock:  # The state is not made for threads, which would gain nothing anyway.
            try:
                return perform(self._started(), packed)
            except Exception as error:
                failure = ShardError(Parcel(pickle.dumps(self._for_parent(error))))
        raise failure  # Out here, so that the first error is not attached to it.

    def _started(self) -> Any:
        if self._ended:
            raise RuntimeError("The command that sent this shard has ended.")
        if self._failure:  # A second try would trip over the files of the first, and hide why.
            raise self._failure
        if self._state is None:
            try:
                require_release("It", release(), self._release)
                self._state = pickle.loads(self._start.data)(Path(self._folder.name))
            except Exception as error:
                self._failure = error
                raise
            self._start = Parcel(b"")
        return self._state

    def _drop(self) -> None:
        with self._lock:
            self._state, self._failure, self._start = None, None, Parcel(b"")
            gc.collect()
            self._folder.cleanup()

    def _for_parent(self, error: Exception) -> Exception:
        place = f"On the Dask worker {self._address}"
        if isinstance(error, InputError | OSError):
            # Without the replica's folder, a path is the one that the user knows.
            return InputError(f"{place}: {str(error).replace(self._folder.name, '')}")
        return RuntimeError(f"{place}:\n{''.join(traceback.format_exception(error))}")


class Sweeper(SchedulerPlugin):  # type: ignore[misc]
    """Ends a job when its client goes, whether that finished, was interrupted or was killed."""

    def __init__(self, name: str, client: str) -> None:
        self.name, self._client = name, client

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self._client:
            scheduler.remove_plugin(self.name)
            if self.name in scheduler.worker_plugins:
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self.name)


def shard(job: str, parcel: Parcel) -> Parcel:
    """The task that Dask runs."""
    return Parcel(get_worker().plugins[job].run(parcel.data))


@cache
def release() -> str:
    """All that must be equal for a worker to make the rows that we would."""
    package, digest = Path(__file__).parents[1], sha256()
    for path in sorted(package.rglob("[!.]*")):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(sha256(path.read_bytes()).digest())
    ours = f"shopcorpus {version('shopcorpus')} (files {digest.hexdigest()[:8]})"
    python = f"Python {sys.version_info.major}.{sys.version_info.minor}"
    return ", ".join([ours, python, *(f"{name} {version(name)}" for name in _LIBRARIES)])


def require_release(worker: str, theirs: str, ours: str) -> None:
    if theirs != ours:
        raise InputError(
            f"{worker} has {theirs}, and this machine has {ours}. "
            "Install the same on both, and restart the worker."
        )
