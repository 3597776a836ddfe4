import json
import re
from functools import partial

import pytest
import trl
from datasets import load_dataset
from huggingface_hub import DatasetCard
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from shopcorpus.errors import InputError
from shopcorpus.llm.chat import parse_reply
from shopcorpus.schemas.corpus import Example, Pair
from shopcorpus.training import exporting
from shopcorpus.training.export import Form

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TURN = re.compile(r"<\|im_start\|>assistant\n(?:<\|(good|bad)\|>\n)?(.*?)<\|im_end\|>", re.DOTALL)


@pytest.fixture(scope="module")
def examples(published):
    return {example.id: example for example in published.warehouse.head().rows(Example)}


@pytest.fixture
def export(published, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")

    def write(*format_, **form):
        folder = tmp_path / "-".join(map(str, ["out", *format_, *form.values()]))
        exporting.export(
            published, "latest", Form(*format_, **{"profile": "compact"} | form), folder
        )
        return folder

    return write


def tokenizer_of(folder):
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    tokenizer.chat_template = (folder / "chat_template.jinja").read_text()
    return tokenizer


def all_rows(folder):
    return [row for split in load_dataset(str(folder)).values() for row in split]


def acts(messages):
    return [(m.content, m.thought, [(c.name, c.arguments) for c in m.calls]) for m in messages]


@pytest.mark.parametrize("parquet", [False, True])
def test_every_example_parses_back_with_its_markers_and_loss_on_trainable_turns_only(
    export, examples, parquet
):
    folder = export(parquet=parquet)
    tokenizer, rows = tokenizer_of(folder), all_rows(folder)
    assert {row["id"] for row in rows} == examples.keys()
    seen = set()
    for row in rows[:: 5 if parquet else 1]:
        messages = list(examples[row["id"]].messages)
        while not messages[-1].train:
            messages.pop()
        turns = [message for message in messages if message.role == "assistant"]
        encoded = tokenizer.apply_chat_template(row["messages"], return_assistant_tokens_mask=True)
        markers, texts = zip(*TURN.findall(tokenizer.decode(encoded["input_ids"])), strict=True)
        assert acts(map(parse_reply, texts)) == acts(turns)
        assert list(markers) == [{1: "good", 0: "bad", None: ""}[m.reward] for m in turns]

        pairs = zip(encoded["input_ids"], encoded["assistant_masks"], strict=True)
        trained = tokenizer.decode([token for token, loss in pairs if loss])
        wanted = (text for text, turn in zip(texts, turns, strict=True) if turn.train)
        assert trained == "".join(f"{text}<|im_end|>" for text in wanted)
        seen |= {(turn.reward, turn.train) for turn in turns}
    assert seen == {(1, True), (0, True), (1, False), (None, False)}


def test_a_segments_marker_ends_its_prompt(export, examples):
    folder = export(segments=True)
    render, rows = (
        partial(tokenizer_of(folder).apply_chat_template, tokenize=False),
        all_rows(folder),
    )
    assert len(rows) == sum(m.train for example in examples.values() for m in example.messages)
    for row in rows[::7]:
        options = row["chat_template_kwargs"]
        prompt = render(row["prompt"], add_generation_prompt=True, **options)
        whole = render(row["prompt"] + row["completion"], **options)
        assert whole.startswith(prompt)
        assert prompt.endswith("<|good|>\n" if row["completion"][0]["reward"] else "<|bad|>\n")


def test_without_markers_no_bad_turn_is_trained_on(export, examples):
    folder = export(markers=False)
    tokenizer, rows = tokenizer_of(folder), all_rows(folder)
    assert {row["id"] for row in rows} == {
        e.id for e in examples.values() if any(m.train and m.reward != 0 for m in e.messages)
    }
    text = tokenizer.apply_chat_template(
        rows[0]["messages"], add_generation_prompt=True, tokenize=False
    )
    assert "<|good|>" not in text


def test_the_sides_of_a_pair_differ_and_share_their_context(published, export):
    rows = all_rows(export("dpo"))
    assert len(rows) == published.warehouse.head().count(Pair) > 100
    assert all(row["chosen"] != row["rejected"] for row in rows)
    assert all(row["prompt"][-1]["role"] in ("user", "tool") for row in rows)
    assert len({row["cause"] for row in rows}) >= 8


def test_the_full_profile_lists_the_tools_that_the_version_was_built_with(copy, tmp_path):
    renamed = copy.overridden("tools", rename={"find_customer": "who_is"})
    exporting.export(renamed, "latest", Form(), tmp_path / "out")
    for row in map(json.loads, (tmp_path / "out" / "test.jsonl").read_text().splitlines()):
        offered = {tool["function"]["name"] for tool in row["tools"]}
        trained = (m for m in row["messages"] if m.get("train") and m.get("reward") != 0)
        assert {c["function"]["name"] for m in trained for c in m.get("tool_calls", ())} <= offered


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """The real architecture and tokenizer, with few and random weights."""
    folder = tmp_path_factory.mktemp("tiny")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "head_dim": 8}
    config = AutoConfig.from_pretrained(
        MODEL, num_attention_heads=2, num_key_value_heads=1, **sizes
    )
    AutoModelForCausalLM.from_config(config, dtype="float32").save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    ("format_", "segments"),
    [("sft", False), ("sft", True), ("dpo", False), ("kto", False), ("rl", True)],
)
def test_the_cards_own_code_trains_in_plain_trl(
    export, tiny, format_, segments, tmp_path, monkeypatch
):
    folder = export(format_, segments=segments)
    (
        AutoTokenizer.from_pretrained(MODEL) if format_ == "sft" else tokenizer_of(folder)
    ).save_pretrained(tiny)
    quick = {"use_cpu": True, "bf16": False, "max_steps": 1, "per_device_train_batch_size": 2}
    quick |= {"output_dir": str(tmp_path / "run"), "save_strategy": "no", "report_to": "none"}
    for name in ("SFTConfig", "DPOConfig", "KTOConfig"):
        monkeypatch.setattr(trl, name, partial(getattr(trl, name), **quick))
    sampling = {"num_generations": 2, "max_completion_length": 4}
    monkeypatch.setattr(trl, "GRPOConfig", partial(trl.GRPOConfig, **quick, **sampling))
    data = load_dataset(str(folder), split="train")
    shortest = sorted(range(60), key=lambda at: len(str(data[at])))[:4]
    monkeypatch.setattr("datasets.load_dataset", lambda *a, **k: data.select(shortest))

    names = {"folder": str(folder), "model": str(tiny)}
    exec(code_of(folder), names)
    assert names["trainer"].train().global_step == 1
    if format_ == "sft":
        trainer = names["trainer"]
        labels = trainer.data_collator(list(trainer.train_dataset))["labels"]
        text = trainer.processing_class.decode(labels[labels >= 0])
        assert "<|im_end|>" in text
        assert not re.search(r"<\|(?:good|bad|im_start)\|>", text)
    if format_ == "rl":
        calls = names["data"][0]["calls"]
        right = "".join(f"<tool_call>{json.dumps(call)}</tool_call>" for call in calls)
        replies = [[{"content": text}] for text in (right, "<tool_call>{</tool_call>")]
        assert names["same_calls"](replies, [calls, calls]) == [1, 0]


def code_of(folder):
    return re.search(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)[1]


def test_an_rl_row_names_the_episode_that_it_opens(published, export):
    folder = export("rl")
    exec(code_of(folder), names := {"folder": str(folder), "workspace": published.root})
    assert names["episode"].messages == names["row"]["prompt"]


def test_the_card_has_sources_counts_and_checks(published, export):
    card, version = DatasetCard.load(export() / "README.md"), published.warehouse.version()
    assert card.data.configs[0]["data_files"][0] == {"split": "train", "path": "train.jsonl"}
    assert "chats.jsonl" in card.text
    assert f"| log | {version.examples['log']['train']:,} |" in card.text
    assert card.text.count("| yes |") == sum(c.passed for c in version.checks if c.rows)
    assert "not judged" not in card.text


def test_an_export_replaces_an_earlier_one_but_nobody_elses_readme(published, export, tmp_path):
    folder = export()
    exporting.export(published, "latest", Form("dpo", parquet=True, profile="compact"), folder)
    assert not list(folder.glob("*.jsonl"))
    (tmp_path / "README.md").write_text("# Mine\n")
    with pytest.raises(InputError, match="would overwrite"):
        exporting.export(published, "latest", Form(), tmp_path)
    assert (tmp_path / "README.md").read_text() == "# Mine\n"
