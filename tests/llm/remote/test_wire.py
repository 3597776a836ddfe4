import json

import pytest

from shopcorpus.llm.request import Request
from shopcorpus.schemas.conversation import Call, Media, Message

CALLS = Call("find", {"q": "茶"}, "x"), Call("list", {}, "y")
CHAT = (
    Message("system", "Be brief."),
    Message("user", "Hi"),
    Message("assistant", "", "Look.", CALLS, train=True, reward=0),
    Message("tool", "listed", call_id="y"),
    Message("tool", "found", call_id="x"),
    Message("tool", "an event"),
    Message("assistant", "Done."),
    Message("system", "A rule."),
    Message("user", "Thanks"),
)


def test_a_hosted_api_gets_only_the_standard_keys(endpoint, connect):
    connect().complete([Request(CHAT, marker="good", customers=("c1",))])
    (body,) = endpoint.bodies
    assert body.keys() == {"model", "messages", "max_tokens", "temperature"}
    keys = {key for message in body["messages"] for key in message}
    assert keys == {"role", "content", "tool_calls", "tool_call_id"}


def test_each_result_answers_its_own_call_and_arguments_are_text(endpoint, connect):
    connect().complete([Request(CHAT)])
    asked, listed, found, event = endpoint.bodies[0]["messages"][2:6]
    first, second = asked["tool_calls"]
    assert json.loads(first["function"]["arguments"]) == {"q": "茶"}
    assert found["tool_call_id"] == first["id"] != second["id"] == listed["tool_call_id"]
    assert event == {"role": "user", "content": "<tool_response>an event</tool_response>"}


def test_vllm_gets_thoughts_and_markers_beside_the_configured_fields(endpoint, connect):
    endpoint.cards[0]["owned_by"] = "vllm"
    engine = connect("body = { top_p = 0.5, chat_template_kwargs = { enable_thinking = false } }")
    engine.complete([Request(CHAT, marker="bad")])
    (body,) = endpoint.bodies
    assert body["messages"][2]["reasoning_content"] == "Look."
    assert (body["top_p"], body["repetition_penalty"]) == (0.5, 1)
    variables = {"enable_thinking": False, "marker": "bad", "rewards": [0, None]}
    assert body["chat_template_kwargs"] == variables


def test_a_bad_marker_that_cannot_be_sent_is_an_error(connect):
    assert "takes no marker" in connect().complete([Request(CHAT, marker="bad")])[0].error


def test_only_inline_images_are_sent(endpoint, connect):
    image, link = Media("data:image/png;base64,AAAA"), Media("https://shop.invalid/a.png")
    sound = Media("data:audio/wav;base64,AAAA")
    requests = [Request((Message("user", "See", media=m),)) for m in [(link, image), (sound,)]]
    assert "only images" in connect().complete(requests)[1].error
    assert endpoint.asked == [
        [{"type": "image_url", "image_url": {"url": image.url}}, {"type": "text", "text": "See"}]
    ]


@pytest.mark.parametrize(
    ("complaint", "offends"),
    [
        (
            "System message must be at the beginning.",
            lambda body: any(m["role"] == "system" for m in body["messages"][1:]),
        ),
        (
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
            lambda body: "max_completion_tokens" not in body,
        ),
        ("Unsupported value: 'temperature'", lambda body: "temperature" in body),
        ('Unknown name "seed"', lambda body: "seed" in body),
    ],
)
def test_what_an_endpoint_refuses_is_learnt_once(endpoint, connect, complaint, offends):
    endpoint.answer = lambda text, request: (
        endpoint.refuses(400, complaint) if offends(endpoint.bodies[-1]) else None
    )
    engine = connect("concurrency = 1")
    replies = engine.complete([Request(CHAT, temperature=0.5, seed=seed) for seed in (1, 2)])
    assert all(reply.choices for reply in replies)
    assert len(endpoint.bodies) == 3
    assert "A rule." in json.dumps(endpoint.bodies[-1])


def test_a_change_that_did_not_help_is_not_kept(endpoint, connect):
    endpoint.answer = lambda text, request: (
        endpoint.refuses(400, "Our system blocked it.") if len(endpoint.bodies) < 3 else None
    )
    replies = connect("concurrency = 1").complete([Request(CHAT), Request(CHAT, seed=1)])
    assert [bool(reply.error) for reply in replies] == [True, False]
    assert endpoint.bodies[-1]["messages"][-2] == {"role": "system", "content": "A rule."}


def test_a_template_that_drops_the_tools_is_pointed_out(connect, ask, caplog):
    tool = {"type": "function", "function": {"name": "a", "description": "word " * 2000}}
    connect().complete(ask("a", "b", tools=[tool]))
    assert caplog.text.count("drop the tools") == 1
