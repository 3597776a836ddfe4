import json

import pytest
import torch
from msgspec.structs import replace
from transformers import AutoModelForCausalLM, AutoTokenizer

from shopcorpus.agent.prompt import Prompt
from shopcorpus.errors import InputError
from shopcorpus.llm.chat import chat_template
from shopcorpus.llm.loading import load_tokenizer
from shopcorpus.pipeline import evaluating, training
from shopcorpus.schemas.config import Config, EvalConfig, TrainConfig
from shopcorpus.schemas.corpus import Example
from shopcorpus.shop.toolbox import Toolbox
from shopcorpus.training.rows import Rows
from shopcorpus.training.sft import tokenize

CONFIG = TrainConfig(knowledge=False, max_tokens=0, max_length=100_000)


def chats(config):
    return Rows(Prompt(config.profile, config.knowledge), Toolbox.standard().schemas(), Config())


@pytest.fixture(scope="module")
def tokenizer():
    loaded = load_tokenizer(CONFIG.model)
    loaded.chat_template = chat_template(markers=True)
    return loaded


@pytest.fixture(scope="module")
def examples(published):
    return list(published.warehouse.head().rows(Example))


def test_the_budget_takes_whole_examples_and_cuts_none(examples, tokenizer):
    config = replace(CONFIG, max_tokens=2000, max_length=300)
    rows = [row["input_ids"] for row in tokenize(examples, tokenizer, config, chats(CONFIG))]
    assert 1700 < sum(map(len, rows)) <= 2000
    assert all(len(ids) <= 300 and tokenizer.decode(ids).endswith("<|im_end|>\n") for ids in rows)


def test_only_the_full_profile_lists_the_tools(examples, tokenizer):
    trace = [next(example for example in examples if example.origin == "solver")]
    for profile in ("full", "compact"):
        (row,) = tokenize(trace, tokenizer, CONFIG, chats(replace(CONFIG, profile=profile)))
        assert ('"parameters"' in tokenizer.decode(row["input_ids"])) == (profile == "full")


def test_a_selection_that_matches_nothing_is_refused(published):
    with pytest.raises(InputError, match="No train example"):
        training.train(published, "latest", replace(CONFIG, levels=(12,)))


def test_training_lowers_the_loss_on_unseen_traces_and_the_model_plays(copy, examples, tokenizer):
    config = replace(CONFIG, environments=("order_tracking",), max_tokens=1500, batch_size=1)
    record = training.train(copy, "latest", replace(config, levels=(0,)))
    assert (record.name, record.version) == ("sft-1", copy.warehouse.version().id)

    folder = copy.root / "models" / "sft-1"
    assert AutoTokenizer.from_pretrained(folder).chat_template == tokenizer.chat_template
    unseen = (e for e in examples if e.split == "test" and "list_orders" in str(e.messages))
    shortest = min(unseen, key=lambda example: len(example.messages))
    (row,) = tokenize([shortest], tokenizer, CONFIG, chats(CONFIG))
    batch = {name: torch.tensor([values]) for name, values in row.items()}
    with torch.no_grad():
        before, after = (
            AutoModelForCausalLM.from_pretrained(name, dtype="float32")(**batch).loss
            for name in (CONFIG.model, folder)
        )
    assert after < 0.8 * before

    result = evaluating.evaluate(
        copy, "sft-1", "latest", EvalConfig(problems=1, environments=("order_tracking",))
    )
    (episode,) = map(json.loads, (copy.root / result.episodes).read_text().splitlines())
    assert episode["problem"]["split"] == "test"
    assert episode["messages"][2]["role"] == "assistant"
