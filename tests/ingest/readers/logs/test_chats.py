"""The formats that hold a whole dialogue in each record."""

import json
from datetime import UTC, datetime

import pytest

from shopcorpus.schemas.conversation import Call, Media


def lines(*records):
    return {"log.jsonl": "\n".join(map(json.dumps, records))}


def said(text, role="user", **more):
    return {"role": role, "content": text, **more}


def test_plain_keeps_the_facts_beside_the_messages(read):
    first, second = read("plain")
    assert (first.customer_id, first.brand, first.channel) == ("c1", "Lumen", "chat")
    assert (first.rating, first.started_at) == ("5", datetime(2026, 3, 3, 10, tzinfo=UTC))
    assert [message.role for message in first.messages] == ["user", "note", "assistant"]
    assert (second.source_id, second.customer_id) == ("2", None)


def test_openai_keeps_calls_as_dicts_and_results_untouched(read):
    [dialogue] = read("openai")
    system, user, call, result, _ = dialogue.messages
    assert system.role == "system"
    assert user.content == "Order 55120 came like this."
    assert user.media == (Media("https://example.com/shade.jpg"), Media("", "", "image/png"))
    assert call.calls == (Call("get_order", {"order_id": "55120"}, "call_1"),)
    assert call.thought == "Look it up."
    assert (result.call_id, result.observation) == ("call_1", "logged")
    assert result.content == '{"note": "<b>fragile</b>"}'


def test_a_tool_call_far_down_a_plain_file_is_kept(read):
    late = said(None, "assistant", function_call={"name": "hand_off", "arguments": ""})
    records = [{"id": number, "messages": [said("Hi")]} for number in range(300)]
    dialogues = read("plain", files=lines(*records, {"messages": [late]}))
    assert dialogues[-1].messages[0].calls == (Call("hand_off", {}),)


def test_a_record_without_an_id_is_known_by_its_content(read):
    a, b = {"messages": [said("A")]}, {"messages": [said("B")]}
    ids = [dialogue.id for dialogue in read("plain", files=lines(a, b, a))]
    assert ids[0] == ids[2] != ids[1]


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (said("Hi", "wizard"), "unknown role 'wizard'"),
        ({"role": "user", "txt": "Hi"}, "no `content`"),
        (said(None, tool_calls=[{"function": {"name": "f", "arguments": "{"}}]), "JSON object"),
        (said([{"type": "hologram"}]), "has no text"),
    ],
)
def test_a_bad_message_rejects_its_dialogue_only(read, message, reason):
    records = [{"messages": [said("Hi")]}] * 30
    dialogues = read("plain", files=lines(*records, {"messages": [message]}))
    [reject] = dialogues.rejects
    assert (len(dialogues), reject.line) == (30, 31)
    assert reason in reject.reason


def test_sharegpt_keeps_calls_and_images(read):
    [dialogue] = read("sharegpt")
    user, call, result, reply = dialogue.messages
    assert (user.content, user.media) == ("Order 55120 came like this.", (Media("shade.jpg"),))
    assert call.calls == (Call("get_order", {"order_id": "55120"}),)
    assert (result.role, result.observation) == ("tool", "logged")
    assert (reply.role, reply.content) == ("assistant", "A new shade ships today.")


def test_abcd_logs_actions_in_both_layouts(read):
    native, flat = read("abcd")
    assert [message.observation for message in native.messages] == [None, None, "logged"]
    assert [message.role for message in flat.messages] == ["user", "tool", "assistant"]
    assert (native.people[0].name, native.people[0].username) == ("ines okafor", "iokafor1")


def test_tau2_keeps_a_reward_of_zero_and_finds_the_customer(read):
    [run] = read("tau2")
    assert (run.reward, run.customer_id) == (0.0, "ines_okafor_12")
    assert run.messages[1].calls[0].id == run.messages[2].call_id == "k1"


@pytest.mark.parametrize(
    ("name", "path", "count"),
    [
        ("abcd", "abcd/dialogues.jsonl", 1004),
        ("abcd", "abcd/abcd_sample.json", 3),
        ("tau2", "tau2_retail/runs.json", 114),
    ],
)
def test_public_samples_are_read_whole(read, data, name, path, count):
    dialogues = read(name, data / path)
    assert (len({dialogue.id for dialogue in dialogues}), dialogues.rejects) == (count, [])
