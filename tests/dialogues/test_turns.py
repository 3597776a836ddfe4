import re
from random import Random

import jsonschema
import pytest
from msgspec.structs import replace

from shopcorpus.dialogues.events import SHIPPED, Dropped, EventTable
from shopcorpus.errors import InputError
from shopcorpus.schemas.conversation import Call, Message, Span
from shopcorpus.schemas.row import BuildReject

ASK = "U My jacket came torn."


def script(example):
    return [
        (m.content, *((c.name, c.arguments) for c in m.calls)) if m.calls else m.content
        for m in example.messages[2:]
    ]


def test_waiting_names_and_private_notes_are_left_out(convert):
    example = convert(
        "A Welcome!",
        ASK,
        "A One moment please.",
        "U ok",
        "N difficult customer",
        "A This is Pat from Fernhill. Sorry! Hold on\nWhich jacket? Let me check.",
    )
    assert [m.content for m in example.messages[1:]] == [f"{ASK[2:]}\nok", "Sorry!\nWhich jacket?"]


def test_stand_ins_stay_in_place_through_merging_cutting_and_unwrapping(convert):
    def naming(role, text):
        return Message(
            role, text, stand_ins=(Span(text.index("Ann"), text.index("Ann") + 3, "name"),)
        )

    example = convert(
        ASK,
        naming("user", "@Shop I am Ann"),
        naming("assistant", "@9001 Hold on. Sorry, Ann! 1/2 ^JK"),
        naming("assistant", '{"message": "So\\nwhich jacket, Ann?"}'),
    )
    assert example.messages[2].content == "Sorry, Ann!\nSo\nwhich jacket, Ann?"
    assert [m.content[s.start : s.end] for m in example.messages for s in m.stand_ins] == 3 * [
        "Ann"
    ]


def test_an_automatic_greeting_does_not_cost_the_humans_reply_its_loss(convert):
    example = convert(ASK, Message("assistant", "We got it.", automated="bot"), "A Which jacket?")
    assert [m.content for m in example.messages if m.train] == ["Which jacket?"]


def test_an_event_is_a_trained_call_before_the_words_that_report_it(convert):
    event = "A refund has been made for the amount of $40."
    example = convert("U It cost 40 dollars", "A I have refunded $40.", f"T {event}")
    assert script(example) == [
        ("", ("offer_refund", {"amount": "40"})),
        event,
        "I have refunded $40.",
    ]
    assert [m.train for m in example.messages[2:]] == [True, False, True]
    assert example.messages[3].observation == "logged"
    (schema,) = (tool["function"] for tool in example.tools)
    assert (schema["name"], schema["parameters"]["required"]) == ("offer_refund", ["amount"])


def test_a_deed_does_not_move_ahead_of_the_question_whether_to_do_it(convert):
    event = "The manager has been notified."
    example = convert(ASK, "A Would a manager help?", f"T {event}", "U Yes", "A Anything else?")
    assert script(example)[:4] == [
        "Would a manager help?",
        "Yes",
        ("", ("notify_manager", {})),
        event,
    ]


def test_an_argument_is_spelt_as_the_customer_spelt_it(convert):
    example = convert("U I'm ann  lee", "T Account has been pulled up for Ann Lee.", "A Thanks!")
    assert example.messages[2].calls[0].arguments == {"customer": "ann  lee"}


VALIDATING = ("T Purchase validation in progress ...", "A I was able to validate your purchase.")
ASKING = "A May I have your username, email address and order ID?"


@pytest.mark.parametrize(
    "answer",
    [
        "Username: alee7\nEmail: ann@post.test\nOrder ID: 3348917502",
        "3348917502, ann@post.test and alee7",
        "it cost 120. my order id is 3348917502. ann@post.test, alee7 is the username",
    ],
)
def test_an_event_with_no_arguments_gets_those_that_the_customer_gave(convert, answer):
    call, result, reply = convert(ASK, ASKING, f"U {answer}", *VALIDATING).messages[4:]
    details = {"username": "alee7", "email": "ann@post.test", "order_id": "3348917502"}
    assert (call.calls[0].name, call.calls[0].arguments) == ("validate_purchase", details)
    assert (call.train, result.content, reply.train) == (True, VALIDATING[0][2:], True)


@pytest.mark.parametrize("orders", ["", "order 1001 or order 1002", "My PIN is 964999"])
def test_a_call_that_lacks_a_needed_argument_takes_no_loss(convert, orders):
    asking = f"{ASKING} Is it order 7777?"
    call = convert(ASK, asking, f"U alee7 ann@post.test {orders}", *VALIDATING).messages[4]
    assert call.calls[0].arguments == {"username": "alee7", "email": "ann@post.test"}
    assert (call.train, call.flag) == (False, "missing argument")


def test_a_check_that_was_not_made_is_not_claimed(convert):
    example = convert(ASK, ASKING, "U alee7", VALIDATING[1], "U Good", "A Which jacket?")
    assert example.messages[4].flag == "unsupported deed"


def test_an_event_with_a_blank_argument_stays_as_context(convert):
    call = convert(ASK, "T Details of  have been entered.", "A Which jacket?").messages[2]
    assert (call.calls[0].name, call.train) == ("back_office", False)


@pytest.mark.parametrize("event", ["Refunded $73.", "Wallet topped up by $73"])
def test_an_unsaid_argument_or_unknown_event_is_context_that_supports_the_reply(convert, event):
    call, result, reply = convert("U It was $730", f"T {event}", "A That makes $73.").messages[2:]
    assert (call.calls[0].name, call.calls[0].arguments) == ("back_office", {})
    assert (call.train, call.flag, result.content, reply.train) == (
        False,
        "unknown action",
        event,
        True,
    )


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ("Identity verification in progess ...", ("verify_identity", {})),
        ("Querying the system for an answer ...", ("check_system", {})),
        ("Chat transferred to Billing", ("transfer_chat", {})),
        ("Refund in progress", "unmatched"),
        ("Account closed", "unmatched"),
        ("Marked as shipped", ("mark_order", {})),
        ("System reopened the conversation due to a new incoming message.", "dropped"),
        ("正在查询订单", "unmatched"),
        ("对方正在输入", "dropped"),
        ("Sam left", "dropped"),
        ("Tom assigned to Kim", "dropped"),
        ("Tom marked as Closed", "dropped"),
        ("Macro applied: Refund", "dropped"),
        ("Tags changed to a, b", "dropped"),
        ("Refund last order", ("refund_order", {})),
        ("Cancel last order", ("cancel_shipment", {})),
        ("Duplicate last order", ("send_replacement", {})),
        ("You ran the Resend part workflow", "unmatched"),
        ("Conversation was marked resolved by Sam Roe", "dropped"),
        ("Assigned to Billing by Sam", "dropped"),
        ("Sam added vip, urgent", "dropped"),
        ("会话已结束", "dropped"),
        (
            "Sam refunded $12.50 for order #1001",
            ("offer_refund", {"amount": "12.50", "order_id": "#1001"}),
        ),
        ("Order #1001 was cancelled by Sam", ("cancel_shipment", {"order_id": "#1001"})),
        ("Discount code SORRY10 created", ("create_promo_code", {})),
        ("订单A123已退款30元", ("offer_refund", {"order_id": "A123", "amount": "30"})),
        ("Sam added $5 to the wallet", "unmatched"),
        ("Details of " + "x " * 600 + "have been entered", "unmatched"),
    ],
)
def test_the_shipped_table_knows_help_desks_and_back_offices(converter, event, expected):
    found = converter.events.read(event)
    assert (
        "dropped" if isinstance(found, Dropped) else found[:2] if found else "unmatched"
    ) == expected


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("version = 2", "version"),
        ("version = 1\ndrop = ['(']", "no regular expression"),
        ("version = 1\n[tools.a]\npatterns = ['x']", "`tools.a`: .*description"),
        ("version = 1\n[tools.a]\ndescription = 'x'\npatterns = ['(?P<n>x)']", "group `n`"),
        ("version = 1\n[tools.get_order]\ndescription = 'x'\npatterns = ['x']", "another tool"),
        ("version = 1\n[tools.'a b']\ndescription = 'x'\npatterns = ['x']", "letters"),
        ("version = ", "Invalid value"),
        ("version = 1\n[details.a]\ncalled = 'x'\nshape = '('", "`details.a`"),
        ("version = 1\n[tools.a]\ndescription = 'x'\npatterns = ['x']\nneeds = 1", "`needs`"),
    ],
)
def test_a_bad_table_is_refused_with_its_file_and_fault(table, cause):
    with pytest.raises(InputError, match=f"^own.toml: .*{cause}"):
        EventTable(table, "own.toml", {"get_order"})


def test_no_shipped_tool_has_a_shop_tools_name(converter):
    assert EventTable(SHIPPED.read_text(encoding="utf-8"), "", converter.toolbox.tools)


def steps(name, arguments, id_):
    call = Message("assistant", "", calls=(Call(name, arguments, id_),))
    return call, Message("tool", "{}", call_id=id_, observation="logged")


def test_a_logs_own_calls_are_kept_and_trained_if_their_ids_were_shown(convert):
    example = convert(
        "U Where is order 55120?",
        *steps("get_order", {"order_id": "55120"}, "a"),
        *steps("get_label", {"id": "55120", "copies": 1}, "b"),
        *steps("get_label", {"id": "99999"}, "c"),
        "A Anything else?",
    )
    assert [m.flag for m in example.messages if m.calls] == ["", "", "unsupported argument"]
    assert [tool["function"]["parameters"] for tool in example.tools] == [
        {
            "type": "object",
            "properties": {"id": {"type": "string"}, "copies": {"type": "number"}},
            "required": ["id"],
        }
    ]


def test_a_logged_tool_with_a_shop_tools_name_and_other_arguments_is_renamed(convert):
    example = convert(
        "U Order 55120?", *steps("get_order", {"id": "55120"}, "a"), "A Anything else?"
    )
    assert example.messages[2].calls[0].name == "get_order_logged"
    assert example.tools[0]["function"]["name"] == "get_order_logged"


def test_results_with_no_ids_answer_the_calls_in_order(convert):
    calls = (Call("get_policy", {}), Call("get_cart", {}))
    example = convert(ASK, Message("assistant", "", calls=calls), "T policy", "T cart", "A Unworn?")
    step, *results, _ = example.messages[2:]
    names = {call.id: call.name for call in step.calls}
    assert [(names[m.call_id], m.content) for m in results] == [
        ("get_policy", "policy"),
        ("get_cart", "cart"),
    ]


def test_any_order_of_messages_gives_a_well_formed_example_with_no_note(convert):
    def message(random, position):
        id_ = random.choice(["", f"c{position}"])
        result = Message("tool", "{}", call_id=f"c{position - random.randint(1, 3)}")
        words = random.choice(["", "One moment."])
        return random.choice(
            [
                *("U And the $5 one?", "U ", "N SECRET", "A One moment.", "A Which jacket?"),
                *("A It is $7.", "T ", "T Reopened", "T Refunded $5", "T Refunded $7", "T Odd"),
                Message("assistant", words, calls=(Call("get_thing", {}, id_),)),
                replace(result, observation="logged"),
            ]
        )

    random, checked = Random(0), 0
    for _ in range(600):
        lines = [message(random, position) for position in range(14)]
        made = convert(*lines[:2], ASK, *lines[2:])
        if isinstance(made, BuildReject):
            continue
        roles = "".join("c" if m.calls else m.role[0] for m in made.messages)
        assert re.fullmatch("s(u(ct+)*a)*u(ct+)*[ac]", roles), lines
        calls = [call for m in made.messages[:-1] for call in m.calls]
        assert sorted(c.id for c in calls) == sorted(m.call_id for m in made.messages if m.call_id)
        schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in made.tools}
        for call in calls:
            jsonschema.Draft202012Validator(schemas[call.name]).validate(call.arguments)
        assert not any(m.train and m.flag for m in made.messages)
        assert "SECRET" not in repr(made)
        checked += 1
    assert checked > 400
