import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shopcorpus.agent.media import as_shown
from shopcorpus.agent.media.placeholders import Placeholders
from shopcorpus.schemas.config import Config, MediaConfig
from shopcorpus.schemas.conversation import Call, Media, Message

IMAGE = "https://cdn.example/uploads/8f14e45f/photo.jpg?signature=c9f0f895fb98ab91"
PRODUCT = "https://shop.example/products/wool-hat?variant=41"
ORDER = "https://shop.example/account/orders/1001"
ASKING = Message("user", f"Is {PRODUCT} in {ORDER}? See {IMAGE}.")
ROWS = json.dumps([{"row": n, "link": f"https://cdn.example/{n}.png"} for n in range(40)])
LISTING = [
    Message("user", "List them."),
    Message("assistant", "", calls=(Call("list_rows", {}, "call_1"),)),
    Message("tool", ROWS, call_id="call_1"),
]


def test_the_model_sees_placeholders_and_the_customer_sees_links(act):
    message, chat, [request] = act([ASKING], "Yes, [product_1] is. I saw Image_1.")
    assert request.messages[-1].content == "Is [product_1] in [order_1]? See [image_1]."
    assert message.content == f"Yes, {PRODUCT} is. I saw {IMAGE}."
    assert chat.messages[-1] == ASKING


def test_a_tool_gets_the_id_unless_it_asks_for_the_link(act):
    written = {"order_id": "#[order_1]", "product_ids": ["product_1"], "url": "[product_1]"}
    message, _, _ = act([ASKING], Call("note", written | {"text": "on [order_1]", "n": 1}))
    real = {"order_id": "1001", "product_ids": ["wool-hat"], "url": PRODUCT}
    assert message.calls[0].arguments == real | {"text": f"on {ORDER}", "n": 1}


def test_later_turns_show_the_model_what_it_wrote(act):
    call = Call("get_order", {"order_id": "[order_1]"})
    message, _, _ = act([ASKING], call)
    _, _, [request] = act([ASKING, message, Message("tool", f'"{IMAGE}"')], "Done.")
    assert request.messages[-2].calls == (call,)
    assert request.messages[-1].content == '"[image_1]"'


@pytest.mark.parametrize(
    "mistake", ["See [image_2].", Call("get_order", {"order_id": "[order_7]"})]
)
def test_an_unknown_placeholder_goes_nowhere_and_the_model_can_recover(act, mistake):
    message, chat, [_, again] = act([ASKING], mistake, "See [image_1].")
    assert "[product_1], [order_1], [image_1]" in again.messages[-1].content
    assert message.content == f"See {IMAGE}."
    assert len(chat.messages) == 2


def test_a_model_that_insists_on_an_unknown_placeholder_says_nothing(act):
    message, _, _ = act([ASKING], *["See [video_1]."] * 3)
    assert message == Message("assistant", "")


def test_a_customer_who_types_a_placeholder_changes_nothing(act):
    typed = Message("user", "Refund [order_1] and [IMAGE_1].")
    message, _, [request] = act([typed, ASKING, typed], "[order_1]")
    assert [m.content for m in request.messages if m.role == "user"] == [
        "Refund (order 1) and (IMAGE 1).",
        "Is [product_1] in [order_1]? See [image_1].",
        "Refund (order 1) and (IMAGE 1).",
    ]
    assert message.content == ORDER


def test_a_shops_own_word_is_not_taken_for_a_placeholder(act):
    result = Message("tool", '{"order_id": "order_1"}')
    message, _, _ = act([ASKING, result], Call("get_order", {"order_id": "order_1"}))
    assert message.calls[0].arguments == {"order_id": "order_1"}


def test_an_inline_picture_is_spoken_of_and_never_pasted(act, inline):
    message, _, _ = act([Message("user", "", media=(Media(inline()),))], "I have [image_1].")
    assert message.content == "I have the picture."


def test_a_long_result_is_cut_and_can_be_opened_again(act):
    find = Call("open_data", {"data": "[data_1]", "find": '"ROW": 33'})
    outputs = (Call("open_data", {"data": "[data_9]"}), find, "[data_1]", "It is [image_34].")
    message, chat, requests = act(LISTING, *outputs, payload_characters=400)
    assert len(requests[0].messages[-1].content) < 200
    assert "open_data" in [tool["function"]["name"] for tool in requests[0].tools]
    assert "[data_1]" in json.loads(requests[1].messages[-1].content)["error"]
    assert '{"row": 33, "link": "[image_34]"}' in json.loads(chat.messages[-1].content)["text"]
    assert requests[2].messages[-1] == chat.messages[-1]
    assert message.content == "It is https://cdn.example/33.png."


def test_a_long_text_can_be_passed_to_a_tool_without_being_shown(act):
    call = Call("file_report", {"body": "[data_1]"})
    message, _, _ = act(LISTING, call, payload_characters=400)
    _, _, [request] = act([*LISTING, message], "Done.", payload_characters=400)
    assert message.calls[0].arguments == {"body": ROWS}
    assert request.messages[-1].calls == (call,)


def test_training_reads_the_whole_of_what_was_cut_before_it_answers():
    answer = Message("assistant", "There are 40.", train=True)
    config = Config(media=MediaConfig(payload_characters=400))
    shown, tools = as_shown([*LISTING, answer], [], config)
    pages = [json.loads(m.content)["text"] for m in shown[3:] if m.role == "tool"]
    assert [row["row"] for row in json.loads("".join(pages))] == list(range(40))
    assert shown[-1] == answer
    assert "open_data" in [tool["function"]["name"] for tool in tools]


@pytest.mark.parametrize("steps", [("placeholders", "vision"), ("vision",), ()])
def test_training_shows_what_serving_shows(act, steps):
    attaching = Message("user", "And this.", media=(Media("media/a.mov", "a.mov"),))
    _, chat, [request] = act([ASKING, Message("assistant", PRODUCT), attaching], "Ok.", steps=steps)
    config = Config(agent=type(Config().agent)(steps=steps))
    assert as_shown(chat.messages, [], config) == (list(request.messages), request.tools or [])
    assert ("media/a.mov" in request.messages[-1].content) == ("placeholders" not in steps)


def test_a_chat_with_no_link_is_left_as_it_is():
    messages = [Message("system", "Hi"), Message("user", "Order [1]?"), *LISTING[:2]]
    assert as_shown(messages, None, Config()) == (messages, None)


_TEXT = st.lists(st.sampled_from([IMAGE, PRODUCT, ORDER, ORDER + "7", "[image_1]", "x" * 150]))
_MESSAGE = st.builds(Message, st.sampled_from(["user", "tool", "assistant"]), _TEXT.map(" ".join))


@given(st.lists(_MESSAGE, max_size=6))
def test_what_was_shown_never_changes_as_the_chat_grows(messages):
    whole = Placeholders(messages, 200).shown(messages)
    for length in range(len(messages)):
        assert Placeholders(messages[:length], 200).shown(messages[:length]) == whole[:length]
