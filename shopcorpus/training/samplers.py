"""Sampling tokens from the weights that are being trained."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from typing import Any, NamedTuple

from shopcorpus.llm.local.draft import Draft
from shopcorpus.llm.local.runners import runner_for
from shopcorpus.llm.remote.launch import VARIABLES
from shopcorpus.schemas.ids import seeded
from shopcorpus.training.learner import without_adapter
from shopcorpus.training.machine import Machine

log = logging.getLogger(__name__)


class Sample(NamedTuple):
    tokens: list[int]
    logprobs: list[float]
    finished: bool


Sampler = Callable[[Sequence[list[int]], Sequence[int]], list[Sample]]
"""Takes prompts, and a seed for each."""


def uses_vllm(machine: Machine) -> bool:
    if machine.gpu and not find_spec("vllm"):
        log.warning("Rollouts run in process. With the `vllm` extra they would be far quicker.")
        return False
    if machine.gpu:
        os.environ.update(VARIABLES)
    return machine.gpu


@contextmanager
def sampler(trainer: Any) -> Iterator[Sampler]:
    """For one step: what it remembers of earlier prompts is wrong once the weights have moved."""
    if trainer.use_vllm:
        yield lambda prompts, _: _from_vllm(trainer, prompts)
        return
    model = without_adapter(trainer.model)
    attention = model.config._attn_implementation
    model.eval()
    try:
        model.set_attn_implementation(None)  # Training's own reads only packed batches.
        runner = runner_for(model)
        with trainer.accelerator.autocast() if model.device.type == "cuda" else nullcontext():
            yield lambda prompts, seeds: _in_process(trainer, runner, prompts, seeds)
    finally:
        model.set_attn_implementation(attention)
        model.train()


def _from_vllm(trainer: Any, prompts: Sequence[list[int]]) -> list[Sample]:
    """TRL has already sent it this step's weights."""
    _, written, logprobs, *_ = trainer.vllm_generation.generate(list(prompts), None, 1)
    return [
        Sample(list(tokens), [top[0] for top in tops], tokens[-1] in trainer.eos_token_ids)
        for tokens, tops in zip(written, logprobs, strict=True)
    ]


def _in_process(
    trainer: Any, runner: Any, prompts: Sequence[list[int]], seeds: Sequence[int]
) -> list[Sample]:
    how = trainer.max_completion_length, trainer.eos_token_ids, trainer.temperature
    drafts = [
        Draft(prompt, *how, seeded(seed, len(prompt)), None, [])
        for prompt, seed in zip(prompts, seeds, strict=True)
    ]
    waiting = deque(drafts)
    while not all(draft.ending for draft in drafts):
        while waiting and runner.admit(waiting[0], waiting, lambda: None):
            waiting.popleft()
        runner.step(lambda: None)
    return [Sample(d.tokens, d.logprobs or [], d.ending == "stop") for d in drafts]
