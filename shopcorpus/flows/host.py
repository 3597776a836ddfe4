"""`up` and `worker`: the processes of one host. Prefect is imported once its settings are made."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import get_args

from filelock import FileLock, Timeout

from shopcorpus.cycle.agenda import Pool
from shopcorpus.cycle.naming import name_of
from shopcorpus.cycle.stages import model_stages
from shopcorpus.errors import CheckError, InputError
from shopcorpus.flows import configure_prefect
from shopcorpus.flows.password import offer_password, require_password
from shopcorpus.llm.gpus import gpus
from shopcorpus.llm.loading import require_train_extra
from shopcorpus.llm.remote.launch import supervised, wait_until_healthy
from shopcorpus.serving.loopback import listen
from shopcorpus.warehouse.access import make_private
from shopcorpus.warehouse.workspace import Workspace

log = logging.getLogger(__name__)

_HOST = "127.0.0.1"
_START_SECONDS = 600
_GLANCE_SECONDS = 2
_MOST_RESTARTS = 5
"""Of one worker in an hour."""


def run_all(workspace: Workspace, port: int) -> None:
    with _until_stopped(), _only_one(workspace, "cpu"), _only_one(workspace, "gpu"):
        listen(_HOST, port).close()
        train, place = _can_train(workspace), require_password(workspace.root)
        with _server(workspace, port) as server:
            from shopcorpus.flows.deployments import deploy

            deploy(workspace, train=train)
            log.info("Prefect's UI is at http://%s:%d. Its password is in %s.", _HOST, port, place)
            _work(workspace, get_args(Pool), train, server)


def run_pool(workspace: Workspace, pool: Pool) -> None:
    with _until_stopped(), _only_one(workspace, pool):
        os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
        offer_password(workspace.root)
        from shopcorpus.flows.runs import Runs

        if not Runs(name := name_of(workspace)).are_deployed():
            raise InputError(
                f"The server has no loop named {name}. Run `shopcorpus deploy`. If that was done "
                "from another folder, set loop.name in shopcorpus.toml and deploy again."
            )
        if pool == "gpu":
            _can_train(workspace)
        _work(workspace, [pool], True, None)


def _can_train(workspace: Workspace) -> bool:
    """It also says how."""
    if not model_stages(workspace.config):
        return True  # The settings may change while this runs.
    try:
        require_train_extra()
    except InputError as error:
        log.warning("Nothing can be trained here, so the loop stops at versions. %s", error)
        return False
    if found := gpus():
        log.info("The gpu pool runs one job on each of these GPUs: %s.", ", ".join(found))
    else:
        what = "[train] as it is" if workspace.config.train.device == "cpu" else "the laptop recipe"
        log.info("There is no GPU, so the gpu pool trains %s on the CPU.", what)
    return True


@contextmanager
def _until_stopped() -> Iterator[None]:
    def stop(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)  # A second one would cut the clearing up short.
        os.write(2, b"Stopping. Unfinished work is taken up at the next start.\n")
        raise KeyboardInterrupt

    # SIGINT too, as a shell has it ignored by what it starts in the background. Not so `nohup`.
    numbers = [signal.SIGINT, signal.SIGTERM]
    numbers += [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) != signal.SIG_IGN)
    for number in numbers:
        signal.signal(number, stop)
    with suppress(KeyboardInterrupt):
        yield


@contextmanager
def _only_one(workspace: Workspace, pool: Pool) -> Iterator[None]:
    make_private([workspace.root / ".prefect"])
    try:
        held = FileLock(workspace.root / ".prefect" / f"{pool}.lock").acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"`shopcorpus up` or a {pool} worker is already running in {workspace.root}. "
            "Stop that one first."
        ) from None
    with held:
        yield


@contextmanager
def _server(workspace: Workspace, port: int) -> Iterator[subprocess.Popen[bytes]]:
    home = workspace.root / ".prefect"
    os.environ.pop("PREFECT_API_KEY", None)  # That is for another server.
    os.environ.update(PREFECT_HOME=str(home), PREFECT_API_URL=f"http://{_HOST}:{port}/api")
    os.environ.setdefault("PREFECT_SERVER_UI_API_URL", "/api")
    os.environ.setdefault("PREFECT_WORKER_QUERY_SECONDS", "4")
    configure_prefect(workspace.root)
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", _HOST]
    log.info("Starting a Prefect server.")
    told = {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING"}
    with (
        (home / "server.log").open("wb") as output,
        supervised([*command, "--port", str(port)], home, told, output) as server,
    ):
        if trouble := wait_until_healthy(server, port, _START_SECONDS, "/api/health"):
            raise CheckError(f"The Prefect server {trouble}. See {output.name}.")
        yield server


def _work(
    workspace: Workspace,
    pools: Sequence[Pool],
    train: bool,
    server: subprocess.Popen[bytes] | None,
) -> None:
    """Keep each pool's worker running. With the `cpu` pool, also watch the workspace."""
    from shopcorpus.flows.loop import ROOT_VARIABLE
    from shopcorpus.flows.runs import Runs
    from shopcorpus.flows.watch import Watch

    runs = Runs(name_of(workspace))
    watch = Watch(workspace, runs, train=train)
    workers: dict[Pool, subprocess.Popen[bytes]] = {}
    starts: dict[Pool, list[float]] = {pool: [] for pool in pools}

    def start(pool: Pool) -> subprocess.Popen[bytes]:
        starts[pool] = [*starts[pool][-_MOST_RESTARTS:], time.monotonic()]
        if len(starts[pool]) > _MOST_RESTARTS and starts[pool][-1] - starts[pool][0] < 3600:
            raise CheckError(f"The {pool} worker keeps ending. Its output is above.")
        if server:  # Another server may have workers elsewhere, so there the heartbeat tells.
            runs.give_up(pool)
        watch.forget()
        # Two for the CPU, so that files are ingested during a build.
        limit = max(1, len(gpus())) if pool == "gpu" else 2
        command = [
            sys.executable,
            "-P",
            "-m",
            "shopcorpus.flows.worker",
            pool,
            runs.name,
            str(limit),
        ]
        variables = {ROOT_VARIABLE: str(workspace.root)}
        return stack.enter_context(supervised(command, workspace.root, variables, sys.stderr))

    with ExitStack() as stack:
        workers.update((pool, start(pool)) for pool in pools)
        doing = f"Watching {workspace.root / 'inbox'}" if "cpu" in pools else "Waiting for work"
        log.info("%s as %s. Ctrl-C stops.", doing, runs.name)
        while not server or server.poll() is None:
            for pool in [pool for pool, worker in workers.items() if worker.poll() is not None]:
                log.warning("The %s worker has ended, and is started again.", pool)
                workers[pool] = start(pool)
            if "cpu" in pools:
                watch.glance()
            time.sleep(_GLANCE_SECONDS)
    raise CheckError(f"The Prefect server has ended. See {workspace.root / '.prefect/server.log'}.")
