"""What each setting that is "auto" becomes, for a model, a machine and some rows."""

from math import log2, sqrt
from typing import TypeVar

from msgspec.structs import replace

from shopcorpus.schemas.config import TrainConfig
from shopcorpus.schemas.config.section import Section
from shopcorpus.schemas.config.train import CPU_TOKENS
from shopcorpus.training.costs import Costs
from shopcorpus.training.machine import Machine

S = TypeVar("S", bound=Section)

_LONGEST = 16_384
_RANK = 32
_SMALL = 135e6
"""The weights of the model that the rates are given for. They fall as a model grows."""
_HIGHEST_RATE = 1e-3
_GENTLER = 4
"""A model that knows the work already is only to be nudged."""
_STEPS = 200
"""Enough for a small model to learn a bot's format and tools."""


def for_model(
    config: TrainConfig, costs: Costs, machine: Machine, *, reference: bool
) -> TrainConfig:
    """All that choosing the rows needs. Half of the memory is left for activations."""
    fits = costs.held(lora=False, reference=reference) <= machine.memory() / 2
    config = _filled(
        config,
        lora_rank=0 if fits else _RANK,
        max_length=min(costs.window or _LONGEST, _LONGEST),
        max_tokens=0 if machine.gpu else CPU_TOKENS,
    )
    return replace(
        config,
        preference=_filled(config.preference, learning_rate=_rate(5e-6, 5e-7, config, costs)),
        rl=_filled(config.rl, learning_rate=_rate(1e-5, 1e-6, config, costs)),
    )


def for_rows(
    config: TrainConfig, costs: Costs, machine: Machine, rows: int, shared: float, *, further: bool
) -> TrainConfig:
    """`shared` is how long the start is that rows share, against what each has of its own."""
    # A small batch gives more steps, but each step reads the shared start again.
    wanted = max(2, rows / _STEPS, min(2 * shared, rows / 16))
    lot = 2 * machine.processes  # KTO needs two rows at a time.
    config = _filled(config, batch_size=max(1, min(32, 2 ** int(log2(wanted))) // lot) * lot)
    batch = int(config.batch_size)
    # On a CPU, the budget of tokens is what bounds the time.
    epochs = min(3, max(1, round(_STEPS * batch / rows))) if machine.gpu else 1
    rate = 2e-4 * sqrt(min(batch, 16) / 2) / (_GENTLER if further else 1)
    return _filled(config, epochs=epochs, learning_rate=_rate(rate, 5e-6, config, costs))


def _rate(small: float, lowest: float, config: TrainConfig, costs: Costs) -> float:
    """A LoRA needs about ten times the rate."""
    rate = max(small * min(1, _SMALL / costs.weights), lowest) * (10 if config.lora_rank else 1)
    return float(f"{min(rate, _HIGHEST_RATE):.1e}")


def _filled(section: S, **values: float) -> S:
    return replace(section, **{k: v for k, v in values.items() if getattr(section, k) == "auto"})
