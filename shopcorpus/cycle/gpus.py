"""Sharing a host's GPUs out, one job each, whichever workspace or worker the job is from."""

import logging
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path

from filelock import FileLock, Timeout

from shopcorpus.llm.gpus import VISIBLE, gpus
from shopcorpus.schemas.ids import stable_id

log = logging.getLogger(__name__)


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
    os.environ.update({VISIBLE: name, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"})
    log.info("This job has GPU %s.", name)
    try:
        yield name
    finally:
        lock.release()
