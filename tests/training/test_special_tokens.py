import shutil

import pytest
from transformers import AutoTokenizer, Trainer

from shopcorpus.agent.prompt import Prompt
from shopcorpus.llm.chat import chat_template
from shopcorpus.llm.request import Request
from shopcorpus.schemas.conversation import Message
from shopcorpus.schemas.corpus import Example
from shopcorpus.training.export import Form
from shopcorpus.training.exporting import export
from shopcorpus.training.learner import Learner
from shopcorpus.training.samplers import Sample
from shopcorpus.training.stage import train
from shopcorpus.training.tapes import Recorder
from shopcorpus.training.version_recipe import rows_of


@pytest.fixture(scope="module")
def other(babbler, tmp_path_factory):
    """A model that no gate has seen, with a special token that stands in every trace."""
    folder = shutil.copytree(babbler, tmp_path_factory.mktemp("other") / "model")
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["order"], special_tokens=True)
    tokenizer.save_pretrained(folder)
    return str(folder), tokenizer.convert_tokens_to_ids("order")


@pytest.mark.parametrize("method", ["sft", "dpo", "kto"])
def test_training_goes_by_the_tokenizer_of_the_model_that_it_trains(
    copy, config, other, monkeypatch, method
):
    seen, step = set(), Trainer.training_step

    def watched(self, model, inputs, *others):
        seen.update(inputs["input_ids"].flatten().tolist())
        return step(self, model, inputs, *others)

    monkeypatch.setattr(Trainer, "training_step", watched)
    train(copy, "latest", config, method=method, model=other[0], max_tokens=2400)
    assert seen
    assert other[1] not in seen


def test_an_export_goes_by_the_tokenizer_that_is_set_now(copy, other, tmp_path):
    for workspace, has_it in (copy, True), (copy.overridden("train", model=other[0]), False):
        export(workspace, "latest", Form(profile="compact"), tmp_path / "out")
        text = (tmp_path / "out/train.jsonl").read_text()
        assert (" order " in text, '"order_id"' in text) == (has_it, has_it)


def test_segments_of_a_version_that_an_older_gate_passed_are_plain_text(copy):
    messages = Message("user", "<repo_name>"), Message("assistant", "<file_sep>", train=True)
    whole = Message("system", "Help."), *messages
    example = Example(id="e", origin="teacher", split="train", messages=whole, segments=(messages,))
    rows = rows_of(copy, copy.warehouse.head(), Prompt("compact", knowledge=False))
    [row] = rows.dialogue(example)
    assert [turn["content"] for turn in row["messages"]] == ["‹repo_name›", "‹file_sep›"]


def test_an_episode_of_rl_reads_them_as_plain_text(config):
    learner = Learner(config.model, config, chat_template(markers=False))
    end = learner.tokenizer.eos_token_id
    recorder = Recorder(learner, lambda prompts, seeds: [Sample([end], [0.0], True)])
    recorder.complete([Request((Message("user", "A <file_sep> lamp"),))])
    assert "A ‹file_sep› lamp" in learner.tokenizer.decode(recorder.tapes[0].tokens)
