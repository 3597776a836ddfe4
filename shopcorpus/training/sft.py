"""Supervised fine-tuning, with loss on the flagged turns only and never on a marker."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from datasets import Dataset
from msgspec.structs import replace
from PIL import Image
from trl import SFTConfig, SFTTrainer

from shopcorpus.llm.local.prompter import tiling
from shopcorpus.schemas.corpus import Example
from shopcorpus.training.head import IGNORED
from shopcorpus.training.learner import Learner, Sampled
from shopcorpus.training.rows import Row, Rows
from shopcorpus.training.runs import Progress
from shopcorpus.training.selection import Pool, Shape, sample, without_tools


class Sft(Sampled):
    needs_reference = False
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

        def measure(row: Row) -> int:
            return int(encode(learner, row)["input_ids"].numel())

        super().__init__(sample(examples, [shape], measure, learner.config), learner)

    def trainer(self, learner: Learner, arguments: dict[str, Any], progress: Progress) -> Any:
        own = {
            "learning_rate": learner.config.learning_rate,
            "dataset_kwargs": {"skip_prepare_dataset": True},
            "remove_unused_columns": False,
        }
        return SFTTrainer(
            args=learner.arguments(SFTConfig, arguments | self.begin(progress) | own),
            # A row is encoded when it is needed, since tool schemas and pictures make it large.
            train_dataset=Dataset.from_dict({"item": range(len(self.items))}),
            data_collator=lambda batch: encode(learner, self.items[batch[0]["item"]].row),
            **learner.parts(),
        )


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
            return_tensors="pt",
            tokenizer_kwargs={"verbose": False},
        )
        trained = inputs.pop("assistant_masks")
    return {**inputs, "labels": inputs["input_ids"].masked_fill(trained == 0, IGNORED)}
