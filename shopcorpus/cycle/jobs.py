"""Doing a job: alone, on a GPU of its own, and with a note of how it went."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime

from filelock import FileLock
from msgspec.structs import replace

from shopcorpus.cycle.agenda import Agenda, Job, Pool
from shopcorpus.cycle.gpus import one_gpu
from shopcorpus.cycle.intake import ingest_arrivals
from shopcorpus.cycle.notes import Note, Notes, State
from shopcorpus.cycle.stages import STAGES, Cycle, Stage, StageName
from shopcorpus.cycle.webhook import notify
from shopcorpus.errors import GateError
from shopcorpus.llm.loading import require_train_extra
from shopcorpus.schemas.config.train import CPU_TOKENS
from shopcorpus.training.recipes import with_recipe
from shopcorpus.warehouse.workspace import Workspace

log = logging.getLogger(__name__)


def do_now(workspace: Workspace, stage: StageName, cycle: Cycle) -> Cycle:
    """For `run`. The note keeps the loop from doing the same again."""
    with _alone(workspace, stage):
        agenda = Agenda(workspace, datetime.now(UTC))
        job = agenda.job(stage, replace(cycle, version=cycle.version or agenda.latest))
        return _attempt(workspace, job, STAGES[stage])


def do_if_due(workspace: Workspace, stage: StageName, pool: Pool, *, train: bool) -> Cycle | str:
    """What was made, or else why there was nothing to do."""
    with one_gpu() if pool == "gpu" else nullcontext() as gpu, _alone(workspace, stage):
        job = Agenda(workspace, datetime.now(UTC), train=train).of(stage)
        if not isinstance(job, Job):
            return job
        if job.pool != pool:
            return f"belongs to the {job.pool} pool"
        if stage == "ingest":
            return _attempt(workspace, job, ingest_arrivals)

        def fitted(workspace: Workspace, cycle: Cycle) -> Cycle:
            if stage == "train" and not (gpu and _torch_has_gpu()):
                workspace = for_laptop(workspace)
            elif not workspace.config.loop.vllm:
                workspace = workspace.overridden("eval", vllm=False)
            return STAGES[stage](workspace, cycle)

        return _attempt(workspace, job, fitted)


def for_laptop(workspace: Workspace) -> Workspace:
    """Settings that were written for a GPU could keep a CPU busy for weeks."""
    own = workspace.config.train
    if own.device == "cpu":
        log.info("Training on the CPU, with [train] as it is.")
        return workspace
    log.info("There is no GPU, so the laptop recipe is trained on the CPU.")
    laptop = with_recipe(own, "laptop")
    tokens = CPU_TOKENS if own.max_tokens in (0, "auto") else min(CPU_TOKENS, int(own.max_tokens))
    train = replace(laptop, max_tokens=tokens, device="cpu")
    return Workspace(workspace.root, replace(workspace.config, train=train))


def _torch_has_gpu() -> bool:
    require_train_extra()
    import torch

    return bool(torch.cuda.is_available())


@contextmanager
def _alone(workspace: Workspace, stage: StageName) -> Iterator[None]:
    """Prefect's limit of one run holds across hosts, but knows nothing of `run`."""
    lock = FileLock(workspace.root / "cache" / f"{stage}.lock")
    try:
        lock.acquire(timeout=0)
    except TimeoutError:
        log.info("Waiting for another process to finish its %s stage.", stage)
        lock.acquire(poll_interval=1)
    try:
        yield
    finally:
        lock.release()


def _attempt(workspace: Workspace, job: Job, stage: Stage) -> Cycle:
    notes = Notes(workspace)
    last = notes.last(job.stage)
    was_gated = bool(last and last.gated)

    def note(state: State, cycle: Cycle, gated: bool) -> None:
        written = Note(
            state=state,
            at=datetime.now(UTC),
            key=job.key,
            tries=job.tries + 1,
            version=cycle.version,
            model=cycle.model,
            gated=gated,
        )
        notes.add(job.stage, written)

    if last and last.state == "started":
        log.info("The last %s run was interrupted, and is taken up again.", job.stage)
        notify(workspace, job.stage, "interrupted")
    note("started", job.cycle, was_gated)
    try:
        cycle = stage(workspace, job.cycle)
    except GateError:
        note("gate failed", job.cycle, gated=True)
        raise
    except Exception:
        note("failed", job.cycle, was_gated)
        raise
    note("done", cycle, gated=False)
    if cycle.set_aside:
        notify(workspace, job.stage, "file set aside")
    return cycle
