"""Loading a model together with the quickest way that we have to run it."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

import psutil
import torch

from shopcorpus.llm import loading
from shopcorpus.llm.local.batch import Batch
from shopcorpus.llm.local.draft import Draft
from shopcorpus.llm.local.prompter import Prompter, VisionPrompter

log = logging.getLogger(__name__)

# Their layers mix tokens only by plain causal attention, which `Batch` takes over.
BATCHED = ("llama", "qwen2", "qwen3", "qwen3_moe", "smollm3")
_MOST_MEMORY = 4 << 30


class OneByOne:
    """Runs any model, through transformers' own `generate`."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._draft: Draft | None = None
        self._written = 0

    @property
    def status(self) -> str:
        return f"{self._written:,} tokens written"

    def unread(self, draft: Draft) -> int:
        return len(draft.prompt)

    def admit(self, draft: Draft, others: Iterable[Draft], tick: Callable[[], None]) -> bool:
        self._draft = self._draft or draft
        return self._draft is draft

    def drop(self, drafts: list[Draft]) -> None:
        if self._draft in drafts:
            self._draft = None

    def step(self, tick: Callable[[], None]) -> None:
        if (draft := self._draft) is None:
            return

        def choose(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            forced = torch.full_like(logits, -torch.inf)
            forced[0, draft.write(logits[0])] = 0
            self._written += 1
            tick()
            return forced

        device = self._model.device
        self._model.generate(
            input_ids=torch.tensor([draft.prompt + draft.tokens], device=device),
            **{name: tensor.to(device) for name, tensor in draft.images.items()},
            max_new_tokens=draft.limit,
            do_sample=False,
            repetition_penalty=1.0,  # Qwen's default would punish copying an id.
            pad_token_id=0,
            logits_processor=[choose],
            stopping_criteria=[lambda *_, **__: torch.tensor([bool(draft.ending)], device=device)],
        )
        self._draft = None


def load_runner(name: str, memory: int | None) -> tuple[Prompter, Batch | OneByOne]:
    """On the GPU if there is one."""
    device, dtype = ("cuda", "auto") if torch.cuda.is_available() else ("cpu", "float32")
    if loading.sees_images(name):
        model, processor = loading.load_vision_model(name, dtype)
        return VisionPrompter(model, processor), OneByOne(model.to(device))
    tokenizer = loading.load_tokenizer(name)
    model = loading.load_model(name, dtype).to(device)
    if not _can_batch(model.config):
        log.info("%s runs one request at a time in process. vLLM would be quicker.", name)
    return Prompter(model, tokenizer), runner_for(model, memory)


def runner_for(model: Any, memory: int | None = None) -> Batch | OneByOne:
    """It may set the model's attention to our own, which is of no use for training."""
    if not _can_batch(model.config):
        return OneByOne(model)
    if memory is None:
        on_gpu = model.device.type == "cuda"
        free = torch.cuda.mem_get_info()[0] if on_gpu else psutil.virtual_memory().available
        memory = min(free // 2, _MOST_MEMORY)
    return Batch(model, memory)


def _can_batch(config: Any) -> bool:
    rope = (getattr(config, "rope_parameters", None) or {}).get("rope_type")
    return (
        config.model_type in BATCHED
        and not getattr(config, "sliding_window", None)
        and rope not in ("dynamic", "longrope")  # These change with the longest row of the batch.
    )
