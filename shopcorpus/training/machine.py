"""What a run has to work with: a device, its memory, and the processes that share the work."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
import torch
from accelerate import PartialState

from shopcorpus.errors import InputError
from shopcorpus.schemas.config.train import Device

log = logging.getLogger(__name__)

_CGROUP = Path("/sys/fs/cgroup")
_GIB = 1 << 30
_ADVICE = (
    "Try --lora-rank 16, a lower --max-length, --profile compact or a smaller --model, "
    "or stop other programs."
)


class Machine:
    def __init__(self, device: Device) -> None:
        self.gpu: bool = device != "cpu" and torch.cuda.is_available()
        if device == "cuda" and not self.gpu:
            cause = (
                "torch finds no GPU. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
                if torch.version.cuda
                else "this build of torch has no CUDA. Install one that has"
            )
            raise InputError(f"The device is cuda, but {cause}, or use --device cpu.")
        state = PartialState(cpu=not self.gpu)
        self.device = "cuda" if self.gpu else "cpu"
        # On a CPU it is many times slower than float32.
        self.bf16: bool = self.gpu and torch.cuda.is_bf16_supported(including_emulation=False)
        self.processes: int = state.num_processes
        self.rank: int = state.process_index
        self.wait = state.wait_for_everyone

    def free_memory(self) -> int:
        if self.gpu:
            return int(torch.cuda.mem_get_info()[0])
        return min(int(psutil.virtual_memory().available), _container_room()) // self.processes

    def must_recompute(self, weights: int, activations: int) -> bool:
        """Whether activations must be recomputed. Both sizes are in bytes.

        The host kills a process that takes too much, so what cannot fit is refused beforehand.
        """
        if weights > (free := self.free_memory()):
            raise InputError(
                f"The weights and the optimiser need {weights / _GIB:.1f} GiB, and "
                f"{free / _GIB:.1f} GiB are free on the {self.device}. {_ADVICE}"
            )
        if tight := not self.gpu and weights + activations > free:
            log.info("Memory is short, so activations are recomputed, which is slower.")
        return self.gpu or tight

    def share(self, amount: int, setting: str, each: int = 1) -> int:
        """How many lots of `each` every process gets."""
        if amount % (lot := each * self.processes):
            raise InputError(f"{setting} is {amount}, and must be a multiple of {lot} here.")
        return amount // lot


def activation_bytes(config: Any, tokens: int) -> int:
    """Roughly what a float32 decoder keeps for the backward pass."""
    text = config.get_text_config()
    per_layer = 16 * text.hidden_size + 4 * getattr(text, "intermediate_size", 4 * text.hidden_size)
    return int(4 * tokens * text.num_hidden_layers * per_layer)


@contextmanager
def advice_on_memory() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        typed = isinstance(error, MemoryError | torch.OutOfMemoryError)
        if not typed and not any(s in str(error) for s in ("allocate memory", "out of memory")):
            raise
        raise InputError(f"Training ran out of memory. {_ADVICE}") from error


def _container_room() -> int:
    """psutil reports the host's memory, whatever a container's limit."""
    try:
        limit = int((_CGROUP / "memory.max").read_text())
        usage = dict(line.split() for line in (_CGROUP / "memory.stat").read_text().splitlines())
        return limit - int(usage["anon"])
    except (OSError, ValueError, KeyError):  # There is no limit.
        return sys.maxsize
