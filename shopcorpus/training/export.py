"""A version as files that any trainer can read."""

import shutil
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import msgspec

from shopcorpus.agent.prompt import Prompt
from shopcorpus.llm.chat import TEMPLATE
from shopcorpus.progress import progress
from shopcorpus.schemas.corpus import Example
from shopcorpus.schemas.ids import SPLITS
from shopcorpus.shop.toolbox import Toolbox
from shopcorpus.training.rows import ChatRows


def export_sft(
    examples: Iterable[Example], prompt: Prompt, toolbox: Toolbox, folder: Path
) -> dict[str, int]:
    """Write a JSON Lines file per split and the chat template. Returns the rows per split."""
    folder.mkdir(parents=True, exist_ok=True)
    chats = ChatRows(prompt, toolbox)
    counts: Counter[str] = Counter(dict.fromkeys(SPLITS, 0))
    with ExitStack() as stack:
        files = {s: stack.enter_context((folder / f"{s}.jsonl").open("wb")) for s in SPLITS}
        for example in progress("Exporting", examples, unit="examples"):
            row = {"id": example.id, "origin": example.origin, **chats(example)}
            files[example.split].write(msgspec.json.encode(row) + b"\n")
            counts[example.split] += 1
    shutil.copyfile(TEMPLATE, folder / TEMPLATE.name)
    return dict(counts)
