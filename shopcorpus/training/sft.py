"""Supervised fine-tuning, with loss on the flagged turns only and never on a marker."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from msgspec.structs import replace
from PIL import Image
from torch.nn.utils.rnn import pad_sequence
from trl import SFTConfig, SFTTrainer

from shopcorpus.llm.local.prompter import tiling
from shopcorpus.schemas.corpus import Example
from shopcorpus.training.learner import Learner
from shopcorpus.training.packing import IGNORED
from shopcorpus.training.rows import Row, Rows
from shopcorpus.training.runs import Progress
from shopcorpus.training.sampled import Sampled
from shopcorpus.training.selection import Encoded, Item, Pool, Shape, sample, without_tools


class Sft(Sampled):
    curves = {"loss": "loss"}

    def __init__(
        self,
        learner: Learner,
        examples: Sequence[Pool[Example]],
        rows: Rows,
        pictured: Shape[Example],
    ) -> None:
        """A model that sees pictures gets `pictured` rows for the steps that follow one."""

        def shape(example: Example) -> Iterable[Row]:
            example = example if learner.config.tools else without_tools(example)
            first = next((at for at, message in enumerate(example.messages) if message.media), 0)
            if learner.processor and first:
                yield from pictured(example)
                example = replace(example, messages=example.messages[:first], segments=())
            yield from rows.dialogue(example)

        def encoded(row: Row) -> Encoded:
            inputs = encode(learner, row)
            ids, labels = (inputs[name][0].numpy() for name in ("input_ids", "labels"))
            return Encoded([ids.astype(np.int32)], labels != IGNORED)

        super().__init__(sample(examples, [shape], encoded, learner.config), learner)

    def trainer(self, learner: Learner, arguments: dict[str, Any], progress: Progress) -> Any:
        def collate(batch: list[dict[str, int]]) -> dict[str, torch.Tensor]:
            items = [self.items[each["item"]] for each in batch]
            # Pictures are too large to keep encoded, and come one row at a time.
            return encode(learner, items[0].row) if learner.processor else _padded(items)

        own = {
            "learning_rate": learner.config.learning_rate,
            "dataset_kwargs": {"skip_prepare_dataset": True},
            "remove_unused_columns": False,
        }
        return SFTTrainer(
            args=learner.arguments(SFTConfig, arguments | self.begin(progress) | own),
            train_dataset=Dataset.from_dict({"item": range(len(self.items))}),
            data_collator=collate,
            **learner.parts(),
        )


def _padded(items: Sequence[Item]) -> dict[str, torch.Tensor]:
    rows = [torch.from_numpy(item.encoded.sides[0]).long() for item in items]
    flags = [torch.from_numpy(item.encoded.trained) for item in items]
    ids, mask, trained = (
        pad_sequence(each, batch_first=True)
        for each in (rows, list(map(torch.ones_like, rows)), flags)
    )
    return {"input_ids": ids, "attention_mask": mask, "labels": ids.where(trained, IGNORED)}


def encode(learner: Learner, row: Row) -> dict[str, torch.Tensor]:
    """The model's inputs and labels, as a batch of one."""
    if "images" in row:
        prompt, completion = learner.texts(row)
        images = [Image.open(io.BytesIO(image["bytes"])).convert("RGB") for image in row["images"]]
        inputs = learner.processor(
            text=[prompt + completion],
            images=[images],
            add_special_tokens=False,
            return_tensors="pt",
            **tiling(learner.processor, images),
        )
        trained = torch.zeros_like(inputs["input_ids"])
        trained[:, -len(learner.encode(completion)) :] = 1
    else:
        inputs = learner.tokenizer.apply_chat_template(
            row["messages"],
            row.get("tools"),
            return_assistant_tokens_mask=True,
            tokenizer_kwargs={"verbose": False},
        )
        # Through NumPy, since the tokenizer's own way to tensors takes longer than encoding.
        inputs = {name: torch.from_numpy(np.array([each])) for name, each in inputs.items()}
        trained = inputs.pop("assistant_masks")
    return {**inputs, "labels": inputs["input_ids"].masked_fill(trained == 0, IGNORED)}
