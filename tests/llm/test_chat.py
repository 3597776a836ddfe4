import pytest

from shopcorpus.llm.chat import parse_reply, to_chat
from shopcorpus.llm.loading import load_tokenizer
from shopcorpus.schemas.config import TrainConfig
from shopcorpus.schemas.conversation import Call, Message

MODEL = TrainConfig().model


@pytest.mark.parametrize(
    "message",
    [
        Message("assistant", "It's <b>shipped</b>.\n\n谢谢"),
        Message("assistant", "", "Look it up.", (Call("find", {"q": 'a "b" <c> 茶', "n": [1]}),)),
        Message("assistant", "Both.", "", (Call("a", {}), Call("b", {"x": None}))),
    ],
)
def test_a_reply_survives_the_template_and_the_parser(message):
    tokenizer, asked = load_tokenizer(MODEL), [Message("user", "hi")]
    prompt = tokenizer.apply_chat_template(
        to_chat(asked), tokenize=False, add_generation_prompt=True
    )
    whole = tokenizer.apply_chat_template(to_chat([*asked, message]), tokenize=False)
    assert parse_reply(whole.removeprefix(prompt).removesuffix("<|im_end|>\n")) == message


@pytest.mark.parametrize(
    ("text", "finished"),
    [
        ('<tool_call>{"name": "a", "arguments": {}}</tool_call>', False),
        ('<tool_call>{"name": "a", "arguments": </tool_call>', True),
        ('<tool_call>{"name": "a", "arguments": "x"}</tool_call>', True),
        ('Sure <tool_call>{"name": "a", "arguments": {}}', True),
        ("<think>never closed", True),
    ],
)
def test_a_cut_off_or_malformed_reply_does_nothing(text, finished):
    assert parse_reply(text, finished=finished) == Message("assistant", "", thought=text)
