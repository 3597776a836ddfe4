"""This host's GPUs. The driver is asked, since torch takes seconds to load."""

import logging
import os
import shutil
import subprocess
from itertools import takewhile

log = logging.getLogger(__name__)

VISIBLE = "CUDA_VISIBLE_DEVICES"


def gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them."""
    if not (listed := _ask("--query-gpu=index")) or (visible := os.environ.get(VISIBLE)) is None:
        return listed
    # CUDA too stops at the first entry that names no device.
    names = (name.strip() for name in visible.split(","))
    return list(takewhile(lambda name: name and not name.startswith("-"), names))


def memory(gpu: str) -> tuple[int, int] | None:
    """Its bytes, free and in all. None where the driver does not say, as for a slice of a GPU."""
    sizes = _ask("--query-gpu=memory.free,memory.total", f"--id={gpu}")
    is_known = sizes and all(map(str.isdecimal, sizes))
    return (int(sizes[0]) << 20, int(sizes[1]) << 20) if is_known else None


def _ask(*arguments: str) -> list[str]:
    if not (program := shutil.which("nvidia-smi")):
        return []
    command = [program, *arguments, "--format=csv,noheader,nounits"]
    try:
        listed = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60)
    except subprocess.SubprocessError:
        log.warning("nvidia-smi fails, so no GPU is used.")
        return []
    return listed.stdout.replace(",", " ").split()
