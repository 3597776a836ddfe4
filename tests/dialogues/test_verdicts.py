import dataclasses

import pytest
from msgspec.structs import replace

from shopcorpus.agent.prompt import Prompt
from shopcorpus.dialogues.events import tool_schema
from shopcorpus.dialogues.examples import Survey
from shopcorpus.dialogues.labels import indexed, label_of
from shopcorpus.dialogues.verdicts import HISTORY, LED_TO_BAD, NO_WEIGHT, shown_tops
from shopcorpus.schemas.conversation import Answer, Call, Message, Score
from shopcorpus.schemas.row import BuildReject

ASK = "U Where is order 5521?"
UP, DOWN = (Score("thumbs", "1", True),), (Score("thumbs", "0", False),)
TOOLS = (
    tool_schema("get_order", "Fetch an order.", {"id": {"type": "string"}}, ["id"]),
    tool_schema("escalate", "Call a person.", {}, []),
)


def says(text, **fields):
    return Message("assistant", text, **fields)


def bot(text, model="large-1", **fields):
    return says(text, automated="bot", model=model, **fields)


def kto(text, label):
    return says(text, scores=(Score("label", str(label), label),))


def looks_up(name="get_order", **arguments):
    call = bot("", thought="Fetch it.", calls=(Call(name, arguments or {"id": "5521"}, "c1"),))
    return call, Message("tool", '{"status": "shipped"}', call_id="c1", observation="logged")


def marks(example):
    turns = (m for m in example.messages if m.role == "assistant")
    return [(m.reward, m.reward_source) if m.train else m.flag for m in turns]


def labels(subject, position, good):
    return {"labels": indexed([label_of(subject, position, good)])}


@pytest.mark.parametrize("fields", [{}, {"rating": "good"}, {"rating": "bad"}, {"reward": 1.0}])
@pytest.mark.parametrize("beside", [[], ["A Sorry!"]])
def test_a_turn_of_no_weight_takes_no_loss_whatever_is_said_of_it(convert, fields, beside):
    unweighted = says("Who knows?", flag=NO_WEIGHT, scores=UP)
    example = convert(ASK, unweighted, *beside, "U hm", says("Which day?", scores=UP), **fields)
    assert marks(example) == [NO_WEIGHT, (1, "rating")]


@pytest.mark.parametrize(
    "turn", [says("Which day?", flag=NO_WEIGHT), kto("Which day?", False), bot("Why?", scores=DOWN)]
)
def test_a_reviewers_label_outranks_what_the_log_says(convert, dialogue, turn):
    example = convert(ASK, turn, parts=labels(dialogue(ASK, turn), 1, True))
    assert marks(example) == [(1, "label")]


@pytest.mark.parametrize("label", [True, False])
def test_ktos_label_judges_its_reply_and_not_the_history(convert, label):
    reply = kto("Glaze is melted sugar, baked onto clay at 900 degrees.", label)
    example = convert("U Is glaze safe?", "A Which mug?", "U The slate one", reply)
    assert marks(example) == [HISTORY, (label, "rating")]


def test_the_turns_that_keep_their_weight_are_trained(convert):
    lines = ("U Which mug?", says("Any.", flag=NO_WEIGHT), "U He likes big ones.")
    example = convert(*lines, "A Then the large slate mug would suit him.")
    assert marks(example) == [NO_WEIGHT, (1, "assumed")]


def test_a_good_label_does_not_vouch_for_an_id_that_was_never_shown(convert):
    assert "unsupported figure" in convert(ASK, kto("Its number is ZX99182.", True)).reason


def test_a_bad_reply_keeps_the_words_that_made_it_bad(convert):
    assert convert(ASK, kto("One moment please.", False)).messages[-1].train


def test_a_turns_own_scores_outrank_the_dialogues(convert):
    lines = (ASK, says("Which day?", scores=UP), "U hm", says("Why?", scores=UP + DOWN), "U so")
    good = convert(*lines, "A Which item?", scores=UP)
    assert marks(good) == [(1, "rating"), (0, "rating"), (1, "rating")]
    assert marks(convert(*lines, "A Which item?", scores=DOWN)) == [(1, "rating"), (0, "rating")]


def test_a_rating_that_ingest_found_middling_is_not_read_again(convert):
    example = convert(ASK, "A Which day?", rating="5", scores=(Score("rating", "5"),))
    assert marks(example) == [(1, "assumed")]


@pytest.mark.parametrize(
    ("ratings", "top"),
    [
        ("1 0 1", 1),
        ("1 -1", 1),
        ("5 10 9", 10),
        ("20 85", 100),
        ("1 5 4", None),
        ("1 1", None),
        ("103 -103 100", None),
        ("good bad", None),
        ("5 " * 99 + "9", None),
    ],
)
def test_stored_ratings_show_their_sources_scale(ratings, top):
    assert shown_tops(("a", rating) for rating in ratings.split()).get("a") == top


@pytest.fixture
def preferred(converter, dialogue):
    chosen = says("Yes, spare lids cost $4.", rejected=(Answer("Who knows."), Answer("No.")))
    source = dialogue("U Hi", "A What do you need?", "U Do you sell lids?", chosen)
    return source, lambda **parts: dataclasses.replace(converter, **parts).convert([source])[0]


def test_each_rejected_answer_gives_a_pair_and_a_bad_example(preferred):
    made = preferred[1]()
    bad, pair, other, _ = made.preferences
    assert (marks(made.row), marks(bad)) == ([HISTORY, (1, "rating")], [HISTORY, (0, "rating")])
    assert (pair.chosen.content, pair.rejected.content) == (
        "Yes, spare lids cost $4.",
        "Who knows.",
    )
    assert pair.messages == made.row.messages[:-1] == other.messages[:-1]
    assert (pair.dialogue_id, pair.split, other.messages[-1].content) == ("d", bad.split, "No.")


def test_a_label_against_the_chosen_answer_leaves_no_pair(preferred):
    source, run = preferred
    made = run(**labels(source, 3, False))
    assert [type(row).__name__ for row in made.preferences] == ["Example", "Example"]


def test_a_traces_turns_are_trained_as_logged_and_counted_apart(converter, dialogue):
    steps = (*looks_up(), bot("It has shipped."))
    prompt = Message("system", "Be brief.\n\n# Tone\nWarm.")
    (made,) = converter.convert([dialogue(prompt, ASK, *steps, tools=TOOLS)])
    example = made.row
    assert (example.origin, example.model, example.tools) == ("trace", "large-1", TOOLS)
    assert [replace(m, train=False, reward=None, reward_source=None) for m in example.messages] == [
        replace(prompt, observation="logged"),
        Message("user", ASK[2:]),
        *steps,
    ]
    assert made.counts["turns of a model trained: good by assumed"] == 2
    assert Prompt("full", knowledge=False).messages(example.messages) == list(example.messages)


def test_a_traced_tool_keeps_its_name_though_the_shop_has_one_like_it(convert):
    example = convert(ASK, *looks_up(), bot("It has shipped."))
    (schema,) = (tool["function"] for tool in example.tools)
    assert example.messages[2].calls[0].name == schema["name"] == "get_order"
    assert schema["parameters"]["required"] == ["id"]


@pytest.mark.parametrize(
    ("steps", "flag"),
    [(looks_up("guess"), "unlisted tool"), (looks_up(id=5521), "unfit arguments")],
)
def test_a_call_that_its_own_schemas_forbid_takes_no_loss(convert, steps, flag):
    example = convert(ASK, *steps, bot("Anything else?"), tools=TOOLS)
    assert (marks(example), example.tools) == ([flag, (1, "assumed")], TOOLS)


def test_the_calls_behind_a_bad_reply_are_not_called_good(convert):
    example = convert(ASK, *looks_up(), bot("It is lost, for $9.", scores=DOWN))
    assert marks(example) == [LED_TO_BAD, (0, "rating")]


def test_a_look_up_bears_out_that_something_was_found(convert):
    reply = bot("I located your account. Here's what I found:\nIt has shipped.")
    assert marks(convert(ASK, *looks_up(), reply)) == 2 * [(1, "assumed")]


def test_a_liked_turn_of_a_trace_must_still_pass_the_checks(convert):
    assert "unsupported order fact" in convert(ASK, bot("It has shipped.", scores=UP)).reason


@pytest.mark.parametrize("model", ["", "sft-1", "openai/sft-1"])
def test_a_desks_bot_and_our_own_model_need_a_label(convert, dialogue, model):
    lines, parts = (
        (ASK, bot("Which day?", model, scores=UP)),
        {"survey": Survey(own_models=("sft-1",))},
    )
    assert "(bot)" in convert(*lines, rating="good", parts=parts).reason
    parts |= labels(dialogue(*lines), 1, True)
    assert marks(convert(*lines, parts=parts)) == [(1, "label")]


@pytest.mark.parametrize(
    ("prompt", "reply", "is_supported"),
    [
        ("Returns are free for 45 days.", "You have 45 days, and returns are free.", True),
        ("Be brief.", "You have 45 days, and returns are free.", False),
        ("Order 5521: shipped on Monday, total $30", "Your order has shipped.", True),
        ("Order id: 5521\nStatus: shipped", "Order 5521 has shipped.", True),
        ("Order #7788: shipped", "Order #5521 has shipped.", False),
        ("Never cancel an order that has shipped.", "Your order has shipped.", False),
        ("Shipped: cannot be cancelled", "Your order has shipped.", False),
        ("For example, say that order #1234 has shipped.", "Your order has shipped.", False),
    ],
)
def test_the_logged_prompt_supports_a_reply(convert, prompt, reply, is_supported):
    made = convert(Message("system", prompt), ASK, bot(reply))
    assert isinstance(made, BuildReject) != is_supported


def test_a_later_system_message_goes_before_the_customers_turn(convert):
    first, context, late = (
        Message("system", text) for text in ("Be brief.", "Fee: $7", "Be kind.")
    )
    lines = (first, bot("Welcome!"), ASK, context, bot("It is $7."), "U Ok", late, "U And?")
    example = convert(*lines, bot("Anything else?"))
    assert "".join(m.role[0] for m in example.messages) == "ssuasua"
    assert [m.content for m in example.messages if m.role == "system"] == [
        m.content for m in (first, context, late)
    ]
    assert marks(example) == 2 * [(1, "assumed")]
