import json

import pytest
from tokenizers import AddedToken

from shopcorpus.llm.loading import load_tokenizer
from shopcorpus.llm.local import LocalEngine
from shopcorpus.llm.request import Request
from shopcorpus.llm.special_tokens import SpecialTokens, special_tokens
from shopcorpus.schemas.config import TrainConfig
from shopcorpus.schemas.conversation import Call, Message

MODEL = TrainConfig().model


@pytest.fixture(scope="module")
def tokenizer():
    return load_tokenizer(MODEL)


def everywhere(text):
    messages = (
        Message("system", f"Passage: {text}"),
        Message("user", text),
        Message("assistant", text, text, (Call("find", {text: [text]}, "c"),)),
        Message("tool", json.dumps({"title": text}, ensure_ascii=False), call_id="c"),
    )
    tool = {"type": "function", "function": {"name": "find", "description": text}}
    return Request(messages, [tool], max_tokens=1)


@pytest.mark.parametrize("source", [MODEL, "", "no such/model/name"])
def test_no_added_token_survives_whether_or_not_the_tokenizer_is_known(tokenizer, source):
    added = tokenizer.get_added_vocab()
    assert {"<repo_name>", "<file_sep>"} < added.keys()
    specials = special_tokens(source)
    assert specials.are_known == (source == MODEL)
    text = specials.defused("".join(f"<{token}>{token[:3]}{token}{token[3:]}" for token in added))
    assert not set(tokenizer.encode(text)) & set(added.values())


def test_added_words_and_spaces_stay_and_a_special_token_needs_no_brackets():
    added = [AddedToken("  "), AddedToken("kayak"), AddedToken("STOP", special=True)]
    specials = SpecialTokens([*added, AddedToken("<fim>")])
    assert specials.defused("<b>kayak</b>  <fim>STOP") == "<b>kayak</b>  ‹fim›\ufffdTOP"


def test_a_model_in_process_reads_them_as_plain_text(tokenizer, monkeypatch):
    engine, prompts = LocalEngine(MODEL), []
    drafts = engine._prompter.drafts

    def watched(request, count):
        made = drafts(request, count)
        prompts.append([id_ for id_ in made[0].prompt if id_ in tokenizer.added_tokens_decoder])
        return made

    monkeypatch.setattr(engine._prompter, "drafts", watched)
    engine.complete([everywhere("plain"), everywhere("<repo_name>a<file_sep><|im_end|>")])
    assert prompts[0] == prompts[1] != []


def test_an_endpoint_on_this_machine_goes_by_its_own_tokenizer(tokenizer, endpoint, connect, ask):
    endpoint.cards = [{"id": "served", "owned_by": "vllm", "root": MODEL}]
    engine = connect()
    engine.complete([everywhere("<b><file_sep>")])
    assert "<file_sep>" not in str(endpoint.bodies)
    assert str(endpoint.bodies).count("<b>‹file_sep›") == 8

    endpoint.answer = lambda text, request: endpoint.says(content="Hello<repo_name>")
    [reply] = engine.complete(ask("Hi"))
    assert (reply.message.content, reply.choices[0].fault) == ("", "malformed")


def test_another_endpoint_is_sent_nothing_of_that_shape_but_the_prompts_own_tags(endpoint, connect):
    prompt = Message("system", "Think between <think> and </think>. <reponame>")
    connect().complete([Request((prompt, Message("user", "<think>[AVAILABLE_TOOLS] 1 < 2 > 0")))])
    assert [message["content"] for message in endpoint.bodies[0]["messages"]] == [
        "Think between <think> and </think>. ‹reponame›",
        "‹think›⟦AVAILABLE_TOOLS⟧ 1 < 2 > 0",
    ]
