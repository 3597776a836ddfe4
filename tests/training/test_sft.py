import json

import pytest
import torch
from datasets import load_dataset
from msgspec.structs import replace
from transformers import AutoModelForCausalLM, AutoTokenizer

from shopcorpus.errors import InputError
from shopcorpus.llm.chat import parse_reply
from shopcorpus.llm.loading import load_tokenizer
from shopcorpus.pipeline import learn
from shopcorpus.schemas.config import EvalConfig, TrainConfig
from shopcorpus.schemas.corpus import Example
from shopcorpus.shop.toolbox import Toolbox
from shopcorpus.training.sft import IGNORED, tokenize

CONFIG = TrainConfig(knowledge=False, max_tokens=0, max_length=100_000)


@pytest.fixture(scope="module")
def tokenizer():
    return load_tokenizer(CONFIG.model)


@pytest.fixture(scope="module")
def examples(published):
    return list(published.warehouse.head().rows(Example))


def test_the_loss_covers_exactly_the_flagged_turns(examples, tokenizer):
    assert any(m.role == "assistant" and not m.train for e in examples[::5] for m in e.messages)
    for example in examples[::5]:
        (row,) = tokenize([example], tokenizer, CONFIG, Toolbox.standard())
        text = tokenizer.decode([label for label in row["labels"] if label != IGNORED])
        parsed = map(parse_reply, text.split("<|im_end|>")[:-1])
        assert [
            (m.content, m.thought, [(c.name, c.arguments) for c in m.calls]) for m in parsed
        ] == [
            (m.content, m.thought, [(c.name, c.arguments) for c in m.calls])
            for m in example.messages
            if m.train
        ]


def test_the_budget_takes_whole_examples_and_cuts_none(examples, tokenizer):
    config = replace(CONFIG, max_tokens=2000, max_length=300)
    rows = [row["input_ids"] for row in tokenize(examples, tokenizer, config, Toolbox.standard())]
    assert 1700 < sum(map(len, rows)) <= 2000
    assert all(len(ids) <= 300 and tokenizer.decode(ids).endswith("<|im_end|>\n") for ids in rows)


def test_only_the_full_profile_lists_the_tools(examples, tokenizer):
    trace = [next(example for example in examples if example.origin == "solver")]
    for profile in ("full", "compact"):
        (row,) = tokenize(trace, tokenizer, replace(CONFIG, profile=profile), Toolbox.standard())
        assert ('"parameters"' in tokenizer.decode(row["input_ids"])) == (profile == "full")


def test_an_export_loads_in_datasets_and_renders_with_its_own_template(
    published, examples, tmp_path
):
    counts = learn.export(published, "latest", "full", tmp_path / "out")
    assert sum(counts.values()) == len(examples)
    loaded = load_dataset(str(tmp_path / "out"), cache_dir=str(tmp_path / "cache"))
    assert {split: len(rows) for split, rows in loaded.items()} == counts
    plain = AutoTokenizer.from_pretrained(CONFIG.model)
    plain.chat_template = (tmp_path / "out" / "chat_template.jinja").read_text()
    written = map(json.loads, (tmp_path / "out" / "test.jsonl").read_text().splitlines())
    for ours, theirs in zip(written, loaded["test"], strict=True):
        texts = (
            plain.apply_chat_template(r["messages"], r["tools"], tokenize=False)
            for r in (ours, theirs)
        )
        assert next(texts) == next(texts)


def test_a_selection_that_matches_nothing_is_refused(published):
    with pytest.raises(InputError, match="No train example"):
        learn.train(published, "latest", replace(CONFIG, levels=(12,)))


def test_training_lowers_the_loss_on_unseen_traces_and_the_model_plays(copy, examples, tokenizer):
    config = replace(CONFIG, environments=("order_tracking",), max_tokens=1500, batch_size=1)
    record = learn.train(copy, "latest", replace(config, levels=(0,)))
    assert (record.name, record.version) == ("sft-1", copy.warehouse.version().id)

    folder = copy.root / "models" / "sft-1"
    assert AutoTokenizer.from_pretrained(folder).chat_template == tokenizer.chat_template
    unseen = (e for e in examples if e.split == "test" and "list_orders" in str(e.messages))
    shortest = min(unseen, key=lambda example: len(example.messages))
    (row,) = tokenize([shortest], tokenizer, CONFIG, Toolbox.standard())
    batch = {name: torch.tensor([values]) for name, values in row.items()}
    with torch.no_grad():
        before, after = (
            AutoModelForCausalLM.from_pretrained(name, dtype="float32")(**batch).loss
            for name in (CONFIG.model, folder)
        )
    assert after < 0.8 * before

    result = learn.evaluate(
        copy, "sft-1", "latest", EvalConfig(problems=1, environments=("order_tracking",))
    )
    (episode,) = map(json.loads, (copy.root / result.episodes).read_text().splitlines())
    assert episode["problem"]["split"] == "test"
    assert episode["messages"][2]["role"] == "assistant"
