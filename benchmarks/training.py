"""What each method costs on a CPU, for planning a run. No model is kept.

    OMP_NUM_THREADS=1 python benchmarks/training.py WORKSPACE MODEL [sft|plain|dpo|kto|rl]...

MODEL should sometimes pass order tracking. `plain` is SFT with TRL's own output layer.
"""

import shutil
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

from transformers import Trainer

from shopcorpus.pipeline.training import train
from shopcorpus.warehouse.workspace import Workspace

SETTINGS = {"environments": ["order_tracking"], "max_tokens": 2000, "rl": {"steps": 2}}


def measure(workspace: Workspace, model: str, case: str) -> None:
    loop, spent = Trainer.train, []

    def timed(*arguments, **options):
        start = time.process_time()
        loop(*arguments, **options)
        spent.append(time.process_time() - start)

    plain = patch("shopcorpus.training.learner.score_only_labels")
    with patch.object(Trainer, "train", timed), plain if case == "plain" else nullcontext():
        method, config = case.replace("plain", "sft"), workspace.config.train
        record = train(workspace, "latest", config, method=method, model=model, **SETTINGS)
    shutil.rmtree(workspace.models.locate(record.name))
    run = record.training
    print(
        f"{case}: {run.steps} steps, {run.examples} examples, {run.tokens:,} tokens in "
        f"{spent[0]:.0f} CPU-seconds: {run.tokens / spent[0]:.0f} tokens each. {run.curves}",
        flush=True,
    )


if __name__ == "__main__":
    root, model, *cases = sys.argv[1:]
    for case in cases or ["sft", "plain", "dpo", "kto", "rl"]:
        measure(Workspace.open(Path(root)), model, case)
