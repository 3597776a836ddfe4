"""What a log knows, from the stored dialogue to each export."""

import json

import pytest
from msgspec.structs import replace

from shopcorpus.build.stage import build
from shopcorpus.dialogues.events import tool_schema
from shopcorpus.schemas.conversation import REDACTION, Answer, Call, Dialogue, Message, Score
from shopcorpus.schemas.corpus import Example
from shopcorpus.schemas.ids import SPLITS
from shopcorpus.training.export import Form
from shopcorpus.training.exporting import export
from shopcorpus.training.selection import select
from shopcorpus.warehouse.workspace import Workspace

PROMPT = "You are Potter, the bot of Kiln & Co. Our line is +1 415 555 0132."
TOOLS = (
    tool_schema("get_order", "Fetch it.", {"id": {}, "shop_code": {"enum": ["EU7"]}}, ["id"]),
    tool_schema("escalate", "Call a person.", {}, []),
)


def chat(id_, question, *replies, prompt=(), **fields):
    messages = (*(Message("system", text) for text in prompt), Message("user", question), *replies)
    return Dialogue(id=id_, source_id=id_, messages=messages, redaction=REDACTION, **fields)


def says(text, **fields):
    return Message("assistant", text, **fields)


def traced(text, model="large-1", **fields):
    return says(text, automated="bot", model=model, **fields)


def stored(root, *dialogues):
    Workspace.create(root)
    settings = '[knowledge]\nembedding_model = ""\n[build]\nproblems = 0\n'
    (root / "shopcorpus.toml").write_text(settings)
    workspace = Workspace.open(root)
    with workspace.warehouse.transaction() as transaction:
        for dialogue in dialogues:
            transaction.put(dialogue)
    return workspace


def exported(workspace, format_, **form):
    export(workspace, "latest", Form(format_, **form), folder := workspace.root / format_)
    lines = (line for s in SPLITS for line in (folder / f"{s}.jsonl").read_text().splitlines())
    return list(map(json.loads, lines))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    call = traced("", calls=(Call("get_order", {"id": "5521", "shop_code": "EU7"}, "c1"),))
    result = Message("tool", '{"status": "shipped"}', call_id="c1", observation="logged")
    own = {"prompt": [PROMPT], "tools": TOOLS}
    lids = says("Yes, for every teapot.", rejected=(Answer("Who knows."),))
    again = replace(lids, rejected=(Answer("Go away."),))
    workspace = stored(
        tmp_path_factory.mktemp("verdicts"),
        chat("person", "My mug broke", says("Which mug?"), Message("user", "Blue"),
             says("Too bad!", flag="weight: 0"), Message("user", "So?"), says("Which order?")),
        chat("trace", "Where is order 5521?", call, result, traced("It has shipped."), **own),
        chat("card", "Hi", traced("Hello!"), prompt=["Their card is 4539 1488 0343 6467."]),
        chat("dpo", "Spare lids?", lids, customer_id="ann", **own),
        chat("dpo2", "Spare lids?", again, customer_id="ann"),
        chat("yes", "Is glaze safe?", says("It is safe.", scores=(Score("label", "true", True),))),
        chat("no", "Is clay safe?", says("Eat it.", scores=(Score("label", "false", False),))),
    )  # fmt: skip
    build(workspace)
    return workspace


def test_traces_are_counted_apart_and_a_second_build_is_the_same(built):
    version = built.warehouse.version("latest")
    assert sum(version.examples["trace"].values()) == 1
    assert "Rejected at the gate: 1 by examples.personal, 1 by overlaps.exact." in version.notes
    assert build(built).id == version.id


@pytest.mark.parametrize("segments", [False, True])
def test_sft_without_markers_trains_on_nothing_bad_or_weightless(built, segments):
    rows = exported(built, "sft", markers=False, segments=segments)
    turns = (turn for row in rows for turn in row["completion" if segments else "messages"])
    assert {turn["content"] for turn in turns if turn.get("train")} == {
        *("Which mug?", "Which order?", "", "It has shipped."),
        *("Yes, for every teapot.", "It is safe."),
    }


def test_a_trace_is_exported_with_its_own_prompt_and_tools_which_no_other_row_gets(built):
    rows = exported(built, "sft")
    (row,) = (row for row in rows if row["origin"] == "trace")
    assert (row["messages"][0], row["tools"]) == ({"role": "system", "content": PROMPT}, [*TOOLS])
    assert not any(row["tools"] for row in rows if row["messages"][0]["content"] != PROMPT)


def test_rejected_answers_reach_dpo_and_kto(built):
    pairs = {row["rejected"][0]["content"]: row for row in exported(built, "dpo")}
    assert {row["chosen"][0]["content"] for row in pairs.values()} == {"Yes, for every teapot."}
    assert {text: row["tools"] for text, row in pairs.items()} == {
        "Who knows.": [*TOOLS],
        "Go away.": [],
    }
    labels = {row["completion"][0]["content"]: row["label"] for row in exported(built, "kto")}
    assert {text for text, label in labels.items() if not label} == {*pairs, "Eat it."}
    assert (labels["It is safe."], labels["Yes, for every teapot."]) == (True, True)
    assert "Too bad!" not in labels


def test_training_can_take_one_origin(built):
    head, config = built.warehouse.head(), replace(built.config.train, origins=("trace",))
    (pool,) = select(head, Example, config)
    assert [example.dialogue_id for _, group in pool.groups for example in group] == ["trace"]


def test_a_model_of_the_workspace_needs_a_label_when_it_comes_back_in_a_trace(tmp_path, add_model):
    models = {"Where is my mug?": "large-1", "Do you sell lids?": "openai/mine"}
    chats = (chat(m, q, traced("Which one?", m), customer_id="ann") for q, m in models.items())
    workspace = stored(tmp_path, *chats)
    build(workspace)
    add_model(workspace, "mine", [])
    build(workspace)
    assert [example.model for example in workspace.warehouse.head().rows(Example)] == ["large-1"]


def test_ratings_that_an_earlier_release_stored_are_read_on_their_files_scale(tmp_path):
    ratings = {"thumbs": "1 0", "ten": "5 10", "stars": "1 5"}
    reply = says("Try the checkout page in another browser.")
    chats = (
        chat(f"{file} {value}", f"Error {len(file)}{value}", reply, rating=value, source=file)
        for file, values in ratings.items()
        for value in values.split()
    )
    build(workspace := stored(tmp_path, *chats))
    last = {e.dialogue_id: e.messages[-1] for e in workspace.warehouse.head().rows(Example)}
    assert {id_: m.reward for id_, m in last.items() if m.reward_source == "rating"} == {
        "thumbs 1": 1, "thumbs 0": 0, "ten 10": 1, "stars 1": 0, "stars 5": 1,
    }  # fmt: skip
