"""Our corpus against plain fine-tuning, on held-out chats between people. See `proofs.py worth`."""

import json
import multiprocessing
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from hashlib import sha256
from itertools import product
from pathlib import Path
from typing import NamedTuple

import abcd_steps
import datasets
import numpy as np
import torch
import transformers
import trl

from shopcorpus.cli.common import table
from shopcorpus.llm.chat import to_chat
from shopcorpus.schemas.config import TrainConfig
from shopcorpus.schemas.ids import stable_id
from shopcorpus.training.machine import has_bf16
from shopcorpus.training.stage import train
from shopcorpus.warehouse.workspace import Workspace

GPU = torch.cuda.is_available()
PARTS = {"without knowledge": {"knowledge": False}, "without the marker": {"marker": "none"}}


class Run(NamedTuple):
    """One model: ours if it has a workspace, and otherwise stock TRL's on these chats."""

    data: Path | list
    settings: dict
    held_out: dict[str, list]
    """By the name of a set, the chats as this model is shown them."""
    results: Path


def stock(chats, folder, model, seed, **settings):
    """TRL as its manual has it. SmolLM2's own template drops calls, so it gets TRL's for Qwen."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    template = Path(trl.__file__).with_name("chat_templates") / "qwen2_5_training.jinja"
    tokenizer.chat_template = template.read_text(encoding="utf-8")
    arguments = trl.SFTConfig(
        str(folder),
        num_train_epochs=settings["epochs"],
        learning_rate=settings["learning_rate"],
        warmup_steps=0.05,
        assistant_only_loss=True,
        max_length=None,
        activation_checkpointing=False,
        bf16=has_bf16("cuda" if GPU else "cpu"),
        use_cpu=not GPU,
        seed=seed,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    rows = [{"messages": to_chat(chat)} for chat in chats]
    trainer = trl.SFTTrainer(
        transformers.AutoModelForCausalLM.from_pretrained(model, dtype="float32"),
        arguments,
        train_dataset=datasets.Dataset.from_list(rows, on_mixed_types="use_json"),
        processing_class=tokenizer,
    )
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train()
    trainer.save_model()
    return settings["epochs"] * sum(map(len, trainer.train_dataset["input_ids"]))


def scored(run):
    """The tokens that it trained on, and its mistakes on each set. Only those are kept."""
    key = stable_id(str(run.data), run.settings, run.held_out)
    if not (path := run.results / f"{key}.json").exists():
        transformers.logging.disable_progress_bar()
        datasets.disable_progress_bars()
        if isinstance(run.data, Path):
            ours = Workspace.open(run.data)
            shutil.rmtree(folder := run.data / "models" / key, ignore_errors=True)
            tokens = train(ours, "latest", TrainConfig(**run.settings), key).training.tokens
        else:
            tokens = stock(run.data, folder := Path(tempfile.mkdtemp()), **run.settings)
        torch.cuda.empty_cache()
        found = {name: abcd_steps.mistakes(folder, chats) for name, chats in run.held_out.items()}
        shutil.rmtree(folder)
        torch.cuda.empty_cache()
        path.with_suffix(".part").write_text(json.dumps(found | {"tokens": tokens}))
        path.with_suffix(".part").rename(path)
    return json.loads(path.read_bytes())


def totals(results, part, *names):
    """For each chat, the mean over seeds."""
    each = [[sum(chat.get(name, 0) for name in names) for chat in r[part]] for r in results]
    return np.mean(each, axis=0)


def errors(results, part):
    wrong = totals(results, part, "wrong calls", "needless calls")
    return wrong, totals(results, part, "calls", "replies")


def rate(results, part):
    wrong, steps = errors(results, part)
    return wrong.sum() / steps.sum()


def line(arm, results, baseline, part):
    """The interval is from drawing whole chats again, the same ones for both arms."""
    (wrong, steps), (theirs, _) = errors(results, part), errors(baseline, part)
    drawn = np.random.default_rng(0).integers(len(steps), size=(10_000, len(steps)))
    low, high = np.percentile(
        100 * (wrong - theirs)[drawn].sum(1) / steps[drawn].sum(1), [2.5, 97.5]
    )
    gap = f"{100 * (wrong - theirs).sum() / steps.sum():+.1f} ({low:+.1f} to {high:+.1f})"
    shares = (
        totals(results, part, name).sum() / totals(results, part, of).sum()
        for name, of in [
            ("wrong calls", "calls"),
            ("wrong tools", "calls"),
            ("needless calls", "replies"),
        ]
    )
    seeds = ", ".join(f"{rate([result], part):.1%}" for result in results)
    figures = f"{rate(results, part):.1%}", "" if results is baseline else gap, seeds
    return [arm, f"{results[0]['tokens']:,}", *figures, *(f"{share:.1%}" for share in shares)]


class Trial:
    def __init__(self, given):
        self.given, work, logs = given, given.work.resolve(), given.abcd / "dialogues.jsonl"
        work /= f"{given.chats}-{sha256(logs.read_bytes()).hexdigest()[:8]}"
        everything = abcd_steps.chats(logs.resolve(), work / "all")
        splits = {
            n: [c for c in everything if c.split == n] for n in ("train", "validation", "test")
        }
        if given.test:
            name = f"test-{sha256(given.test.read_bytes()).hexdigest()[:8]}"
            splits["test"] = abcd_steps.chats(given.test.resolve(), work / name)
        pool = splits.pop("train")[: 4 * given.chats]
        if {chat.id for chat in pool} & {chat.id for chat in splits["test"]}:
            sys.exit(f"{given.test} has chats that are trained on.")
        lines = logs.read_bytes().splitlines(keepends=True)
        (few := work / "few.jsonl").write_bytes(
            b"".join(lines[c.line - 1] for c in pool[: given.chats])
        )
        self.ours = abcd_steps.workspace(
            work / "ours",
            ["ingest", "policies", given.abcd.resolve() / "policies"],
            ["ingest", "logs", few],
            ["build", "--problems", "0"],
        )
        self.pool = list(map(abcd_steps.plain, pool))
        held = {name: chats[: given.held_out] for name, chats in splits.items()}
        self.plain = {name: list(map(abcd_steps.plain, chats)) for name, chats in held.items()}
        self.briefed = {name: abcd_steps.briefed(chats, self.ours) for name, chats in held.items()}
        (results := work / "results").mkdir(exist_ok=True)
        self.results = results

    def run(self, chats, part, seed=0, **settings):
        """Ours, if it is given no number of chats."""
        shown = self.plain if chats or not settings.get("knowledge", True) else self.briefed
        settings |= {"model": self.given.model, "seed": seed} | ({} if chats else {"max_tokens": 0})
        data = self.pool[:chats] if chats else self.ours.root
        return Run(data, settings, {part: shown[part]}, self.results)


def worth(given):
    """Half the errors of stock TRL on the same chats, and fewer than with four times the chats."""
    trial, part = Trial(given), "validation" if given.validation else "test"
    sizes = {"stock TRL": given.chats, f"stock TRL, {len(trial.pool)} chats": len(trial.pool)}
    grid = [{"learning_rate": r, "epochs": e} for r, e in product(given.rates, given.epochs)]
    with ProcessPoolExecutor(given.at_once, multiprocessing.get_context("spawn")) as workers:

        def start(chats, part, **settings):
            return workers.submit(scored, trial.run(chats, part, **settings))

        def seeded(chats, **settings):
            return [start(chats, part, seed=seed, **settings) for seed in range(given.seeds)]

        tries = {arm: [start(n, "validation", **each) for each in grid] for arm, n in sizes.items()}
        arms = {"ours": seeded(0)} | {f"ours, {k}": seeded(0, **v) for k, v in PARTS.items()}
        for arm, chats in sizes.items():
            rates = [rate([each.result()], "validation") for each in tries[arm]]
            for settings, found in zip(grid, rates, strict=True):
                print(f"{arm}, {settings}: {found:.1%} errors on validation", flush=True)
            arms[arm] = seeded(chats, **grid[np.argmin(rates)])
        found = {arm: [each.result() for each in runs] for arm, runs in arms.items()}
    few, many = (found[arm] for arm in sizes)
    steps = [int(totals(few, part, name).sum()) for name in ("calls", "replies")]
    print(f"\n{len(few[0][part])} {part} chats, with {steps[0]} calls and {steps[1]} replies")
    header = ["arm", "tokens", "errors", "points from stock", "by seed"]
    header += ["wrong call", "wrong tool", "needless call"]
    print(table(header, (line(arm, results, few, part) for arm, results in found.items())))
    ours = rate(found["ours"], part)
    return ours <= rate(few, part) / 2 and ours < rate(many, part)
