"""Loading a model together with the quickest way that we have to run it."""

import logging
from typing import Any

import psutil
import torch

from shopcorpus.llm import loading
from shopcorpus.llm.local.batch import Batch
from shopcorpus.llm.local.prompter import Prompter, VisionPrompter
from shopcorpus.llm.local.together import Together

log = logging.getLogger(__name__)

# Their layers mix tokens only by plain causal attention, which `Batch` takes over.
BATCHED = ("llama", "qwen2", "qwen3", "qwen3_moe", "smollm3")
_MOST_MEMORY = 4 << 30


def load_runner(name: str, memory: int | None) -> tuple[Prompter, Batch | Together]:
    """On the GPU if there is one."""
    device, dtype = ("cuda", "auto") if torch.cuda.is_available() else ("cpu", "float32")
    if device == "cuda":
        dtype = loading.half_precision(loading.load_config(name).to_dict()) or dtype
    if loading.sees_images(name):
        model, processor = loading.load_vision_model(name, dtype)
        return VisionPrompter(model, processor), runner_for(model.to(device), memory)
    tokenizer = loading.load_tokenizer(name)
    model = loading.load_model(name, dtype).to(device)
    if device == "cpu" and not _can_batch(model.config):
        log.info("%s runs one request at a time in process. vLLM would be quicker.", name)
    return Prompter(model, tokenizer), runner_for(model, memory)


def runner_for(model: Any, memory: int | None = None) -> Batch | Together:
    """It may set the model's attention to our own, which is of no use for training.

    On a CPU, reading a prompt again is what costs. On a GPU, it is each step in Python.
    """
    if model.device.type == "cuda":
        text = model.config.get_text_config()
        # Keys and values in every layer, and what one layer works with while a prompt is read.
        token = (2 * text.num_hidden_layers + 40) * text.hidden_size * model.dtype.itemsize
        return Together(model, (memory or torch.cuda.mem_get_info()[0] // 2) // token)
    if not _can_batch(model.config):
        return Together(model, 0)
    return Batch(model, memory or min(psutil.virtual_memory().available // 2, _MOST_MEMORY))


def _can_batch(config: Any) -> bool:
    rope = (getattr(config, "rope_parameters", None) or {}).get("rope_type")
    return (
        config.model_type in BATCHED
        and not getattr(config, "sliding_window", None)
        and rope not in ("dynamic", "longrope")  # These change with the longest row of the batch.
    )
