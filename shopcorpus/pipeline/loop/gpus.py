"""Sharing a host's GPUs out, one job each, whichever workspace or worker the job is from."""

import logging
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle, takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from shopcorpus.schemas.ids import stable_id

log = logging.getLogger(__name__)

_VISIBLE = "CUDA_VISIBLE_DEVICES"


def gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them. It asks the driver, since torch takes seconds to load."""
    if not (program := shutil.which("nvidia-smi")):
        return []
    command = [program, "--query-gpu=index", "--format=csv,noheader"]
    try:
        listed = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60)
    except subprocess.SubprocessError:
        log.warning("nvidia-smi fails, so no GPU is used.")
        return []
    if (visible := os.environ.get(_VISIBLE)) is None:
        return listed.stdout.split()
    # CUDA too stops at the first entry that names no device.
    names = (name.strip() for name in visible.split(","))
    return list(takewhile(lambda name: name and not name.startswith("-"), names))


@contextmanager
def one_gpu() -> Iterator[str | None]:
    """Wait for a free GPU, and hide the others from this process. None on a host that has none.

    The lock is the kernel's, so a job that is killed frees its GPU.
    """
    if not (names := gpus()):
        yield None
        return
    for number, name in enumerate(cycle(names)):
        lock = FileLock(Path(tempfile.gettempdir(), f"shopcorpus-{stable_id(os.getuid(), name)}"))
        with suppress(Timeout):
            lock.acquire(timeout=0)
            break
        if number == len(names) - 1:
            log.info("Waiting for a free GPU.")
        time.sleep(0 if number < len(names) else 0.5)
    # The driver numbers them in this order, and CUDA by default does not.
    os.environ.update({_VISIBLE: name, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"})
    log.info("This job has GPU %s.", name)
    try:
        yield name
    finally:
        lock.release()
