"""Supervised fine-tuning through TRL, with loss on the flagged turns only."""

import logging
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset, disable_progress_bars
from transformers import PrinterCallback, TrainerCallback
from trl import SFTConfig, SFTTrainer

from shopcorpus.errors import InputError
from shopcorpus.llm.chat import chat_template
from shopcorpus.llm.loading import load_model, load_tokenizer
from shopcorpus.progress import progress
from shopcorpus.schemas.config import TrainConfig
from shopcorpus.schemas.corpus import Example
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.model import Training
from shopcorpus.training.rows import Rows

log = logging.getLogger(__name__)

IGNORED = -100


def tokenize(
    examples: Iterable[Example], tokenizer: Any, config: TrainConfig, chats: Rows
) -> list[dict[str, list[int]]]:
    """A stable sample of whole examples that fills the token budget."""
    rows = []
    tokens = too_long = 0
    sample = sorted(examples, key=lambda example: stable_id("sample", example.id))
    for chat in (chat for example in sample for chat in chats.dialogue(example)):
        encoded = tokenizer.apply_chat_template(
            chat["messages"], chat.get("tools"), return_assistant_tokens_mask=True
        )
        ids, mask = encoded["input_ids"], encoded["assistant_masks"]
        if len(ids) > config.max_length:
            too_long += 1
            continue
        tokens += len(ids)
        if 0 < config.max_tokens < tokens:
            break
        labels = [id_ if trained else IGNORED for id_, trained in zip(ids, mask, strict=True)]
        rows.append({"input_ids": ids, "labels": labels})
    if too_long:
        log.warning("Left out %d examples of more than train.max_length tokens.", too_long)
    return rows


def train_sft(
    examples: Sequence[Example], config: TrainConfig, chats: Rows, base: str, folder: Path
) -> Training:
    """Fine-tune all weights of `base`, and save the model with its chat template in `folder`."""
    tokenizer = load_tokenizer(base)
    tokenizer.chat_template = chat_template(markers=True)
    rows = tokenize(examples, tokenizer, config, chats)
    if not rows:
        raise InputError("No example fits in train.max_tokens and train.max_length. Raise them.")
    tokens = sum(len(row["input_ids"]) for row in rows)
    gpu = torch.cuda.is_available()
    device = "cuda" if gpu else "cpu"
    log.info(
        "Training on %d of %d examples, %d tokens (%s).", len(rows), len(examples), tokens, device
    )
    disable_progress_bars()
    with tempfile.TemporaryDirectory() as scratch:
        trainer = SFTTrainer(
            model=load_model(base, "float32"),
            args=_arguments(config, scratch, gpu=gpu),
            train_dataset=Dataset.from_list(rows),
            processing_class=tokenizer,
            callbacks=[_Bar()],
        )
        trainer.remove_callback(PrinterCallback)  # It prints to stdout.
        result = trainer.train()
        trainer.save_model(str(folder))
    return Training(
        device=device,
        examples=len(rows),
        tokens=tokens * config.epochs,
        seconds=round(result.metrics["train_runtime"], 1),
        curves={"loss": tuple(e["loss"] for e in trainer.state.log_history if "loss" in e)},
    )


def _arguments(config: TrainConfig, scratch: str, *, gpu: bool) -> SFTConfig:
    return SFTConfig(
        output_dir=scratch,
        num_train_epochs=config.epochs,
        # One example at a time wastes nothing on padding.
        per_device_train_batch_size=1,
        gradient_accumulation_steps=config.batch_size,
        learning_rate=config.learning_rate,
        warmup_steps=0.05,
        max_length=None,  # TRL would cut at 1,024 tokens, trained ones included.
        use_cpu=not gpu,
        bf16=gpu and torch.cuda.is_bf16_supported(),
        activation_checkpointing=gpu,
        dataloader_pin_memory=gpu,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )


class _Bar(TrainerCallback):  # type: ignore[misc]
    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._bar: Any = progress("Training", total=state.max_steps, unit="steps")

    def on_log(self, args: Any, state: Any, control: Any, **extra: Any) -> None:
        if "loss" in extra["logs"]:
            self._bar.set_postfix(loss=extra["logs"]["loss"], refresh=False)
            self._bar.update()

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._bar.close()
