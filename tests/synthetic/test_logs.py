import re
from random import Random

import pytest
from msgspec.structs import replace

from shopcorpus.knowledge_base.index import open_knowledge_base
from shopcorpus.schemas.conversation import Call, Dialogue, Media, Message, Span
from shopcorpus.schemas.row import BuildReject
from shopcorpus.synthetic.logs import log_examples
from shopcorpus.validators.measures import measure

ASK = Message("user", "How long do I have to return a jacket?")


def user(text):
    return Message("user", text)


def agent(text, **fields):
    return Message("assistant", text, **fields)


def event(text):
    return Message("tool", text, observation="logged")


@pytest.fixture(scope="module")
def convert(published):
    knowledge = open_knowledge_base(published, published.warehouse.head())

    def run(*messages, **fields):
        dialogue = Dialogue(id="d", source_id="d", messages=messages, **fields)
        (made,) = log_examples([dialogue], "Fernhill", knowledge)
        return made

    return run


def trained(example):
    return [message.content for message in example.messages if message.train]


def test_the_policy_is_in_the_system_message_and_supports_the_reply(convert):
    example = convert(ASK, agent("You have 45 days to return it."))
    assert "45 days" in example.messages[0].content
    assert example.knowledge
    assert trained(example) == ["You have 45 days to return it."]


def test_later_messages_do_not_choose_the_knowledge(convert):
    later = user("Also, how do I wash a down sleeping bag and patch a tent?")
    short, long = (
        convert(ASK, agent("Unworn?")),
        convert(ASK, agent("Unworn?"), later, agent("Which?")),
    )
    assert long.messages[0] == short.messages[0]


def test_a_reply_from_before_the_question_gets_no_loss(convert):
    example = convert(
        agent("Welcome!"), user("hi"), agent("How can I help?"), ASK, agent("Unworn?")
    )
    assert [m.role for m in example.messages[:2]] == ["system", "user"]
    assert trained(example) == ["Unworn?"]


@pytest.mark.parametrize(
    "reply",
    [
        agent("You have 173 days."),
        agent("Your username is jdoe1."),
        agent("I see that your refund went out."),
        agent("I have refunded it."),
        agent("It should reach you by Friday."),
        agent("Yes, it is in stock."),
        agent("亲，有货的。"),
        agent("Members get an annual holiday party with flights and cocktails."),
        agent("Hello, my name is Pat. Which jacket?"),
        agent("Could I have your password?"),
        agent("Which jakcet?\njacket*"),
        agent("Okay."),
        agent("Which jacket?", automated="bot"),
        agent("已经为您修改好了。"),
        agent('{"message": "Which jacket?"}'),
        agent("Is that order {{Order Number}}?"),
        agent("Please find it attached."),
        agent("", media=(Media("label.pdf"),)),
    ],
)
def test_a_reply_that_would_teach_a_bad_habit_is_context_only(convert, reply):
    example = convert(ASK, reply, user("I see"), agent("Anything else?"))
    assert example.messages[2].content == reply.content
    assert trained(example) == ["Anything else?"]


def test_waiting_and_private_notes_are_left_out(convert):
    note = Message("note", "difficult customer")
    example = convert(ASK, agent("One moment please."), user("ok"), note, agent("Which jacket?"))
    assert [m.content for m in example.messages[1:]] == [f"{ASK.content}\nok", "Which jacket?"]


def test_a_logged_event_is_an_untrained_step_that_supports_the_reply(convert):
    example = convert(ASK, event("Refund of $173 made."), user("well?"), agent("I refunded $173."))
    call, result, _ = example.messages[2:]
    assert (call.train, result.call_id, result.observation) == (False, call.calls[0].id, "logged")
    assert trained(example) == ["I refunded $173."]


def test_a_logged_call_is_trained_only_if_its_arguments_were_said(convert):
    def steps(number):
        yield agent("", calls=(Call("get_order", {"id": number}, number),))
        yield Message("tool", "{}", call_id=number, observation="logged")

    example = convert(
        user("Where is order 55120, please?"), *steps("55120"), *steps("99999"), agent("Hi?")
    )
    assert [m.train for m in example.messages if m.calls] == [True, False]


def test_merged_messages_keep_their_stand_ins_in_place(convert):
    name = Message("user", "I am Ann", stand_ins=(Span(5, 8, "name"),))
    merged = convert(ASK, name, agent("Which jacket?")).messages[1]
    assert [merged.content[span.start : span.end] for span in merged.stand_ins] == ["Ann"]


@pytest.mark.parametrize(
    ("messages", "fields", "reason"),
    [
        ([ASK], {}, "no reply"),
        ([agent("Anyone?")], {}, "no reply"),
        ([ASK, agent("Which jacket?")], {"rating": "Bad"}, "bad rating"),
        ([ASK, agent("Which jacket?")], {"reward": 0.0}, "bad rating"),
    ],
)
def test_a_dialogue_with_nothing_to_teach_is_a_reject(convert, messages, fields, reason):
    reject = convert(*messages, **fields)
    assert isinstance(reject, BuildReject)
    assert reason in reject.reason


@pytest.mark.parametrize(
    ("ratings", "is_bad"),
    [
        (
            ["1", "2", "2.0", "-103", "1 star", "2/5", "4 out of 10", "1星", "Very Dissatisfied"],
            True,
        ),
        (["3", "5", "100", "103", "1/1", "2/3", "9/10", "good", "offered", None], False),
    ],
)
def test_a_score_at_the_bottom_of_its_scale_is_a_bad_rating(convert, ratings, is_bad):
    for rating in ratings:
        made = convert(ASK, agent("Which jacket?"), rating=rating)
        assert isinstance(made, BuildReject) == is_bad, rating


def test_a_post_loses_its_handles_and_initials(convert):
    ask = Message("user", "@Shop Ann here, where is it?", stand_ins=(Span(6, 9, "name"),))
    example = convert(ask, agent("@9001 @ann Sorry! 1/2"), agent("@9001 Which order? 2/2 ^JK"))
    assert example.messages[1].stand_ins == (Span(0, 3, "name"),)
    assert trained(example) == ["Sorry!\nWhich order?"]


def test_results_with_no_ids_answer_the_calls_in_order(convert):
    calls = (Call("get_policy", {}), Call("get_cart", {}))
    example = convert(ASK, agent("", calls=calls), event("policy"), event("cart"), agent("Unworn?"))
    step, *results, _ = example.messages[2:]
    names = {call.id: call.name for call in step.calls}
    assert [(names[m.call_id], m.content) for m in results] == [
        ("get_policy", "policy"),
        ("get_cart", "cart"),
    ]
    assert step.train


def test_any_order_of_messages_gives_a_well_formed_example_with_no_note(convert):
    def message(random, position):
        id_ = random.choice(["", f"c{position}"])
        result = Message("tool", "{}", call_id=f"c{position - random.randint(1, 3)}")
        return random.choice(
            [
                user("And the other one?"),
                user(""),
                Message("note", "SECRET"),
                agent("One moment."),
                agent("Which jacket?"),
                agent(random.choice(["", "One moment."]), calls=(Call("get_cart", {}, id_),)),
                replace(result, observation="logged"),
                event(random.choice(["", "Reopened"])),
            ]
        )

    random, checked = Random(0), 0
    for _ in range(150):
        messages = [message(random, position) for position in range(12)]
        made = convert(*messages[:2], ASK, *messages[2:])
        if not isinstance(made, BuildReject):
            measures = measure(made, ())
            assert re.fullmatch("s(u(ct+)*a)*u(ct+)*[ac]", measures["roles"]), messages
            assert not measures["unanswered_calls"], messages
            assert "SECRET" not in repr(made)
            checked += 1
    assert checked > 100
