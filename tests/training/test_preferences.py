import pytest
import torch
from transformers import AutoTokenizer, Trainer

from shopcorpus.training.stage import train


@pytest.mark.parametrize(("method", "lora_rank"), [("dpo", 0), ("dpo", 4), ("kto", 0), ("kto", 4)])
def test_good_messages_gain_on_bad_ones_under_the_good_marker(
    copy, config, load, monkeypatch, method, lora_rank
):
    train(copy, "latest", config, max_tokens=1000)
    batches, step = [], Trainer.training_step

    def watched(self, model, inputs, *others):
        batches.append(inputs)
        return step(self, model, inputs, *others)

    monkeypatch.setattr(Trainer, "training_step", watched)
    flags = {"model": "sft-1", "lora_rank": lora_rank, "preference": {"learning_rate": 0.001}}
    # Each step has every row, so that both must go down the gradient of the whole loss.
    whole = {"epochs": 2, "max_tokens": 2400, "batch_size": 64}
    record = train(copy, "latest", config, method=method, **flags, **whole)
    assert (record.name, record.parent) == (f"{method}-1", "sft-1")
    assert len(record.training.curves["margin"]) == record.training.steps

    tokenizer = AutoTokenizer.from_pretrained(copy.models.locate(record.name))
    assert "default_marker = 'good'" in tokenizer.chat_template
    before, after = load("sft-1"), load(record.name)
    gains = {True: [], False: []}
    for batch in batches[: len(batches) // 2]:
        pairs = len(batch["input_ids"]) // 2
        labels = batch["label"].tolist() if method == "kto" else [True] * pairs + [False] * pairs
        rows = zip(batch["input_ids"], batch["completion_mask"].bool(), labels, strict=True)
        for ids, mask, good in rows:
            prompt, message = ids[: mask.int().argmax()], tokenizer.decode(ids[mask])
            assert tokenizer.decode(prompt).endswith("assistant\n<|good|>\n")
            assert message.endswith("<|im_end|>")
            assert message.count("<|") == 1
            inputs = {"input_ids": ids[None], "labels": ids.masked_fill(~mask, -100)[None]}
            with torch.no_grad():
                gains[good].append((before(**inputs).loss - after(**inputs).loss) * mask.sum())
    assert torch.stack(gains[True]).mean() > torch.stack(gains[False]).mean()
