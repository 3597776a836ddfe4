import pytest

from shopcorpus.llm.chat import parse_reply
from shopcorpus.schemas.conversation import Call, Message
from shopcorpus.training.matching import outcome

ASKED = [Message("user", "please send box 7 to 12 mill lane, flat b, west end, new harbour")]
REPLY = Message("assistant", "Which box?")
SUMMARY = "The member wants their parcel redirected, which policy forbids."
CHOICE = "arrived damaged or not as it was described"
TOOLS = [{"function": {"name": "f", "parameters": {"properties": {"v": {"enum": [CHOICE]}}}}}]


def calls(*made):
    return Message("assistant", "", calls=tuple(Call(*call) for call in made))


@pytest.mark.parametrize(
    ("ours", "logged", "is_same"),
    [
        (" Mill  LANE", "mill lane", True),
        ("mill lanes", "mill lane", False),
        (2.0, 2, True),
        ("2", 2, False),
        (True, 1, False),
        (None, "", False),
        ({"b": ["X"], "a": 1}, {"a": 1, "b": ["x"]}, True),
        ({"a": 1, "b": None}, {"a": 1}, False),
        ([2, 1], [1, 2], False),
        ([1], [1, 2], False),
        ("Wants a new address.", SUMMARY, True),
        ("想改地址", "顾客希望修改收货地址但是规定不允许", True),
        (" ", SUMMARY, False),
        (7, SUMMARY, False),
        ("9 Other Road", "12 mill lane flat b west end new harbour", False),
        ("9 Other Road", "12 Mill Ln, Apt B, West End, New Harbour, NY, USA", False),
        ("no longer needed", CHOICE, False),
    ],
)
def test_arguments_are_json_values_and_only_the_agents_own_prose_is_free(ours, logged, is_same):
    found = outcome(calls(("f", {"v": ours})), calls(("f", {"v": logged})), ASKED, TOOLS)
    assert found == ("match" if is_same else "wrong arguments")


def test_free_text_does_not_excuse_the_other_arguments():
    logged = calls(("f", {"box": 7, "note": SUMMARY}))
    assert outcome(calls(("f", {"box": 8, "note": SUMMARY})), logged, ASKED) == "wrong arguments"


def test_calls_made_at_once_match_in_any_order_and_only_all_together():
    one, two, free = ("f", {"v": "1"}), ("f", {"v": "2"}), ("f", {"v": SUMMARY})
    assert outcome(calls(two, one), calls(one, two), ASKED) == "match"
    assert outcome(calls(one, two), calls(free, one), ASKED) == "match"
    assert outcome(calls(one, one), calls(one, two), ASKED) == "wrong arguments"
    assert outcome(calls(one), calls(one, two), ASKED) == "wrong tool"
    assert outcome(calls(one, ("g", {})), calls(one), ASKED) == "wrong tool"


def test_a_reply_matches_any_words_but_neither_silence_nor_a_broken_call():
    broken = parse_reply('<tool_call>{"name": "f", "argu', finished=False)
    assert outcome(Message("assistant", "Hello."), REPLY, ASKED) == "match"
    assert outcome(parse_reply(""), REPLY, ASKED) == "no answer"
    assert outcome(broken, REPLY, ASKED) == "needless call"
    assert outcome(broken, calls(("f", {})), ASKED) == "no answer"
    assert outcome(REPLY, calls(("f", {})), ASKED) == "no call"
