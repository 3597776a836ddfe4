"""SFT beside stock TRL, on the same rows and the same device. No model is kept.

    python benchmarks/training.py [--profile compact] [--model NAME] [--steps N] [--batch-size N]

The rows are the demo shop's. In the `full` profile each starts with the prompt and the tools.
"""

import argparse
import gc
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import transformers
from datasets import Dataset
from trl import SFTConfig, SFTTrainer

from shopcorpus.cycle.demo import SHOP
from shopcorpus.schemas.config import TrainConfig
from shopcorpus.training.machine import has_bf16
from shopcorpus.training.packing import IGNORED, Pack
from shopcorpus.training.stage import sft_rows, train
from shopcorpus.warehouse.workspace import Workspace

GPU = torch.cuda.is_available()
RATE = 1e-4
NOW = time.perf_counter if GPU else time.process_time
EPOCHS = 2 if GPU else 1
"""Only the last is timed, since a GPU chooses and compiles its kernels in the first."""
STOCK = {"padded": {}}
"""TRL's own packing needs a FlashAttention that it must download."""
if GPU:
    STOCK["grouped by length"] = {"train_sampling_strategy": "group_by_length"}
    if find_spec("liger_kernel"):
        STOCK["with Liger's kernels"] = STOCK["grouped by length"] | {"use_liger_kernel": True}


class Comparison(NamedTuple):
    device: str
    ours: float
    theirs: float
    """Tokens a second, at its best."""
    apart: float
    """The most that the losses differ at any step, as a share of the first."""

    @property
    def times(self):
        return self.ours / self.theirs


class Clock(transformers.TrainerCallback):
    ticks = []

    def on_train_begin(self, *_, **__):
        self.ticks[:] = [NOW()]

    def on_step_end(self, *_, **__):
        if GPU:
            torch.cuda.synchronize()
        self.ticks.append(NOW())

    @classmethod
    def rate(cls, tokens):
        return tokens / np.diff(cls.ticks).reshape(EPOCHS, -1)[-1].sum()


def stock(items, config, steps, folder, **options):
    """It is given tokens, so that encoding them is not counted against it."""
    ids = [item.encoded.sides[0] for item in items]
    labels = [np.where(i.encoded.trained, row, IGNORED) for i, row in zip(items, ids, strict=True)]
    # As many as an 80 GB card holds. A CPU would gain nothing for its padding.
    fitting = 2 ** int(np.log2(max(1, 48_000 // max(map(len, ids)))))
    at_once = min(config.batch_size, fitting if GPU else 1)
    arguments = SFTConfig(
        str(folder),
        per_device_train_batch_size=at_once,
        gradient_accumulation_steps=config.batch_size // at_once,
        num_train_epochs=EPOCHS,
        learning_rate=RATE,
        warmup_steps=int(0.05 * steps),
        seed=config.seed,
        use_cpu=not GPU,
        bf16=has_bf16("cuda" if GPU else "cpu"),
        activation_checkpointing=not GPU,  # Without it, one row takes over 20 GB.
        max_length=None,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        **options,
    )
    model = transformers.AutoModelForCausalLM.from_pretrained(config.model, dtype="float32")
    rows = Dataset.from_dict({"input_ids": ids, "labels": labels})
    trainer = SFTTrainer(model, arguments, train_dataset=rows)
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train()
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


def compare(profile="full", model=None, steps=None, batch_size=None):
    steps, batch_size = steps or (4 if GPU else 1), batch_size or (32 if GPU else 4)
    transformers.trainer.DEFAULT_CALLBACKS.append(Clock)
    with tempfile.TemporaryDirectory() as folder:
        problems = max(60, 2 * steps * batch_size)
        for arguments in (
            ["init", folder],
            ["ingest", "catalog", SHOP / "catalog"],
            ["ingest", "policies", SHOP / "policies"],
            ["build", "--problems", str(problems)],
        ):
            program = [sys.executable, "-m", "shopcorpus", "-C", folder]
            subprocess.run([*program, *arguments], check=True, stdout=subprocess.DEVNULL)
        workspace = Workspace.open(Path(folder))
        fixed = {"model": model or TrainConfig().model, "profile": profile, "epochs": EPOCHS}
        fixed |= {"batch_size": batch_size, "learning_rate": RATE, "lora_rank": 0}
        items = sft_rows(workspace, "latest", TrainConfig(**fixed, max_tokens=0))
        items = items[: steps * batch_size]
        config = TrainConfig(**fixed, max_tokens=(tokens := sum(item.tokens for item in items)))
        read = Pack([item.encoded.sides[0] for item in items[:batch_size]]).size
        print(f"{len(items)} rows of {tokens / len(items):,.0f} tokens; a step reads {read:,}")
        run = train(workspace, "latest", config).training
        ours, rates, losses = Clock.rate(tokens), {}, {}
        print(f"shopcorpus: {ours:,.0f} tokens a second", flush=True)
        for name, options in STOCK.items():
            gc.collect()
            losses[name] = stock(items, config, run.steps, Path(folder) / "stock", **options)
            rates[name] = Clock.rate(tokens)
            print(f"TRL, {name}: {rates[name]:,.0f} tokens a second", flush=True)
    print(f"Our losses: {run.curves['loss']}\nTRL's: {np.round(losses['padded'], 4).tolist()}")
    apart = np.abs(np.subtract(run.curves["loss"], losses["padded"])).max() / losses["padded"][0]
    device = torch.cuda.get_device_name() if GPU else "the CPU"
    return Comparison(device, ours, max(rates.values()), apart)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--profile", choices=["full", "compact"], default="full")
    parser.add_argument("--model")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--batch-size", type=int)
    found = compare(**vars(parser.parse_args()))
    print(f"{found.times:.1f} times on {found.device}; losses at most {found.apart:.2%} apart")
