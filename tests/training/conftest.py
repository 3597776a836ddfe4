import json

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from shopcorpus.schemas.config import TrainConfig

VOCABULARY = 4096
"""With all 49,152 tokens, even a tiny model is slow."""


@pytest.fixture(scope="session")
def babbler(tmp_path_factory):
    """The real architecture and tokenizer, cut down, with weights that say a few words and stop.

    So it makes valid, empty and cut-off replies, and its episodes score differently.
    """
    folder, name = tmp_path_factory.mktemp("babbler"), TrainConfig().model
    tokenizer = AutoTokenizer.from_pretrained(name)
    tokenizer.save_pretrained(folder)
    saved = json.loads((folder / "tokenizer.json").read_bytes())
    bpe = saved["model"]
    bpe["vocab"] = {token: id_ for token, id_ in bpe["vocab"].items() if id_ < VOCABULARY}
    bpe["merges"] = [
        pair for pair in bpe["merges"] if {*pair, "".join(pair)} <= bpe["vocab"].keys()
    ]
    (folder / "tokenizer.json").write_text(json.dumps(saved))
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "head_dim": 8}
    config = AutoConfig.from_pretrained(
        name, num_attention_heads=2, num_key_value_heads=1, tie_word_embeddings=False, **sizes
    )
    config.vocab_size = VOCABULARY
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(config, dtype="float32")
    with torch.no_grad():
        model.model.embed_tokens.weight[:, 0] = 1
        model.lm_head.weight[tokenizer.eos_token_id, 0] = 1.9
    model.save_pretrained(folder)
    return str(folder)


@pytest.fixture
def config(babbler):
    return TrainConfig(
        model=babbler,
        environments=("order_tracking",),
        knowledge=False,
        max_tokens=4000,
        learning_rate=0.02,
    )


@pytest.fixture
def load(copy):
    """A model as plain transformers loads it."""
    return lambda name: AutoModelForCausalLM.from_pretrained(copy.models.locate(name))


@pytest.fixture
def same_weights(load):
    def compare(one, other):
        ours, theirs = (load(name).state_dict() for name in (one, other))
        return ours.keys() == theirs.keys() and all(ours[k].equal(theirs[k]) for k in ours)

    return compare
