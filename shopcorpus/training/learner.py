"""What all methods share: the model, the trainer's settings, checkpoints, and saving."""

import logging
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import datasets
import torch
import transformers
from accelerate.utils import broadcast_object_list
from peft import LoraConfig

from shopcorpus.errors import InputError
from shopcorpus.llm import loading
from shopcorpus.llm.special_tokens import SpecialTokens
from shopcorpus.plurals import counted
from shopcorpus.progress import progress as progress_bar
from shopcorpus.schemas.config import TrainConfig
from shopcorpus.schemas.ids import stable_id
from shopcorpus.training.head import score_only_labels
from shopcorpus.training.machine import Machine, activation_bytes
from shopcorpus.training.rows import Row
from shopcorpus.training.runs import Progress, last_checkpoint, read_progress, seal_checkpoint
from shopcorpus.training.selection import Item
from shopcorpus.warehouse.models import seen_keys

log = logging.getLogger(__name__)

_WARMUP = 0.05


class Course(Protocol):
    """One method, with what it is to train on."""

    fingerprint: str
    """Changes if the data does."""
    widest: int
    """The most tokens in one pass through the model."""
    needs_reference: bool

    @property
    def curves(self) -> Mapping[str, str]:
        """Our name for each figure of TRL's that is recorded, and TRL's own."""

    def trainer(self, learner: "Learner", arguments: dict[str, Any], progress: Progress) -> Any: ...


class Sampled:
    """The part of a course that trains on a version's rows."""

    def __init__(self, items: Sequence[Item], learner: "Learner", at_once: int = 1) -> None:
        self.items = items
        self.fingerprint = stable_id(learner.template, [stable_id(item.row) for item in items])
        self.widest = at_once * max(item.tokens for item in items)
        self._at_once = at_once
        self._config = config = learner.config
        self._passes = learner.machine.share(config.batch_size, "train.batch_size", at_once)

    def begin(self, progress: Progress) -> dict[str, Any]:
        """Count what it will see, and give the trainer's settings for going through that."""
        sources = {item.source.id: item.source for item in self.items}.values()
        epochs, tokens = self._config.epochs, sum(item.tokens for item in self.items)
        log.info("Training on %s, %d tokens an epoch.", counted(len(self.items), "row"), tokens)
        progress.examples, progress.tokens = len(sources), tokens * epochs
        ids = (id_ for source in sources for id_ in (source.id, source.problem_id) if id_)
        progress.seen = seen_keys(ids, (source.customer_id for source in sources))
        return {
            "num_train_epochs": epochs,
            # As few rows at a time as the method allows wastes the least on padding.
            "per_device_train_batch_size": self._at_once,
            "gradient_accumulation_steps": self._passes,
            # Rounded down, since the first step of a warm-up changes nothing.
            "warmup_steps": int(_WARMUP * epochs * len(self.items) / self._config.batch_size),
            "max_length": None,  # TRL would cut at 1,024 tokens, trained ones included.
        }


class Learner:
    def __init__(self, base: str, config: TrainConfig, template: str | None) -> None:
        """With no `template`, the model keeps the one that it has."""
        self.config = config
        self.machine = Machine(config.device)
        self.base = base
        self.processor: Any = loading.load_processor(base) if loading.sees_images(base) else None
        self.tokenizer = loading.load_tokenizer(base)
        self.specials = SpecialTokens(self.tokenizer.added_tokens_decoder.values())
        self.template = self.tokenizer.chat_template = template or self.tokenizer.chat_template
        if self.processor:
            self.processor.tokenizer, self.processor.chat_template = self.tokenizer, self.template

    def texts(self, row: Row, side: str = "completion") -> tuple[str, str]:
        """A row's prompt, which any marker ends, and the message after it."""
        options = {"tools": row.get("tools"), **row.get("chat_template_kwargs", {})}
        prompt = self.render(row["prompt"], add_generation_prompt=True, **options)
        whole = self.render(row["prompt"] + row[side], **options)
        return prompt, whole[len(prompt) :].removesuffix("\n")

    def render(self, chat: list[Row], **options: object) -> str:
        return str(self.tokenizer.apply_chat_template(chat, tokenize=False, **options))

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def parts(self) -> dict[str, Any]:
        """What every TRL trainer takes."""
        rank = self.config.lora_rank
        lora = LoraConfig(
            r=rank, lora_alpha=2 * rank, target_modules="all-linear", task_type="CAUSAL_LM"
        )
        return {
            "model": self.load(frozen=bool(rank)),
            "processing_class": self.processor or self.tokenizer,
            "peft_config": lora if rank else None,
        }

    def load(self, *, frozen: bool) -> Any:
        """Weights that are trained stay in float32, or small updates would be rounded away."""
        dtype = "bfloat16" if frozen and self.machine.bf16 else "float32"
        if self.processor:
            return loading.load_vision_model(self.base, dtype)[0]
        return loading.load_model(self.base, dtype)

    def arguments(self, kind: Any, values: dict[str, Any]) -> Any:
        made = kind(**values)
        if made.n_gpu > 1:  # One process would split each pass over them, which TRL cannot do.
            log.info("Using one GPU of %d. `accelerate launch` uses them all.", made.n_gpu)
            made._n_gpu = 1
        return made

    def fit(self, course: Course, folder: Path, to: Path) -> Progress:
        """Train, from the last checkpoint in `folder` if it has one, and save the model."""
        checkpoint = last_checkpoint(folder)
        progress = read_progress(checkpoint) if checkpoint else Progress()
        if checkpoint:
            log.info("Resuming %s after step %d.", folder.name, progress.steps)
        datasets.disable_progress_bars()
        transformers.set_seed(self.config.seed)
        trainer = course.trainer(self, self._common(course, folder), progress)
        if trainer.is_deepspeed_enabled or trainer.is_fsdp_enabled:
            raise InputError("FSDP and DeepSpeed are not supported. Launch with --multi_gpu.")
        if not self.machine.gpu:
            for model in filter(None, [trainer.model, getattr(trainer, "ref_model", None)]):
                score_only_labels(without_adapter(model))
        trainer.remove_callback(transformers.PrinterCallback)  # It prints to stdout.
        trainer.add_callback(_Keeper(self, course, folder, progress))
        trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
        if self.machine.rank == 0:
            self._save(trainer.model, to)
        return progress

    def _common(self, course: Course, folder: Path) -> dict[str, Any]:
        machine = self.machine
        return {
            "output_dir": str(folder),
            "seed": self.config.seed,
            "use_cpu": not machine.gpu,
            "bf16": machine.bf16,
            "activation_checkpointing": machine.must_recompute(*self._memory(course)),
            "dataloader_pin_memory": False,
            "logging_steps": 1,
            "log_level": "error",
            "save_strategy": "no",  # `_Keeper` says when.
            "report_to": "none",
            "disable_tqdm": True,
        }

    def _memory(self, course: Course) -> tuple[int, int]:
        config = transformers.AutoConfig.from_pretrained(self.base)
        with torch.device("meta"):
            weights = transformers.AutoModel.from_config(config).num_parameters()
        frozen = 2 if self.machine.bf16 else 4
        # A trained weight also has a gradient and two moments.
        each = frozen if self.config.lora_rank else 16 + frozen * course.needs_reference
        return weights * each, activation_bytes(config, course.widest)

    def _save(self, model: Any, folder: Path) -> None:
        if self.config.lora_rank:
            model = model.merge_and_unload()
        if self.machine.bf16:
            model = model.to(torch.bfloat16)
        model.config.use_cache = model.config.get_text_config().use_cache = True
        model.save_pretrained(folder)
        (self.processor or self.tokenizer).save_pretrained(folder)


def without_adapter(model: Any) -> Any:
    """The transformers model inside PEFT's wrapper. Its layers still apply the LoRA."""
    return model.get_base_model() if hasattr(model, "get_base_model") else model


class _Keeper(transformers.TrainerCallback):  # type: ignore[misc]
    """Keeps the curves, the progress bar and the checkpoints."""

    def __init__(self, learner: Learner, course: Course, folder: Path, progress: Progress) -> None:
        self._config, self._machine = learner.config, learner.machine
        self._curves, self._folder, self._progress = course.curves, folder, progress
        self._stepped = self._saved = time.monotonic()

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        left = state.max_steps - state.global_step
        self._bar: Any = progress_bar("Training", total=left, unit="steps")
        if self._machine.rank > 0:
            self._bar.close()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        now, step = time.monotonic(), state.global_step
        self._progress.steps = step
        self._progress.seconds += now - self._stepped
        self._stepped = now
        minutes, steps = self._config.checkpoint_minutes, self._config.checkpoint_steps
        due = 0 < 60 * minutes <= now - self._saved or (steps and step % steps == 0)
        # Clocks differ, and all processes must save or none.
        control.should_save = broadcast_object_list([bool(due) and step < state.max_steps])[0]

    def on_log(self, args: Any, state: Any, control: Any, **extra: Any) -> None:
        if "loss" in (logs := extra["logs"]):
            self._progress.plot(**{ours: logs.get(key) for ours, key in self._curves.items()})
            latest = {name: curve[-1] for name, curve in self._progress.curves.items()}
            self._bar.set_postfix(latest, refresh=False)
            self._bar.update()

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._machine.wait()
        if self._machine.rank == 0:
            seal_checkpoint(self._folder, self._progress)
        self._saved = time.monotonic()

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._bar.close()
