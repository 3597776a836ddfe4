import dataclasses

import pytest
from msgspec.structs import replace

from shopcorpus.knowledge_base.embedder import Embedder
from shopcorpus.knowledge_base.index import open_knowledge_base
from shopcorpus.schemas.catalog import Document

POLICIES = {
    "returns.md": "Unworn goods can be returned for a refund within 30 days.",
    "shipping.md": "Standard delivery takes five business days and costs $6.",
    "发票.md": "电子发票在订单完成后自动开具。",
}


def store(workspace, policies):
    with workspace.warehouse.transaction() as transaction:
        for name, text in policies.items():
            transaction.put(Document(id=name, source=name, title=name[:-3], text=text))


def select(workspace, *queries, **settings):
    knowledge = replace(workspace.config.knowledge, **settings)
    workspace = dataclasses.replace(
        workspace, config=replace(workspace.config, knowledge=knowledge)
    )
    base = open_knowledge_base(workspace, workspace.warehouse.head())
    return [[passage.source for passage in chosen] for chosen in base.select(queries)]


@pytest.fixture
def stocked(workspace):
    store(workspace, POLICIES)
    return workspace


def test_a_question_finds_its_policy_by_meaning_and_small_talk_finds_none(stocked):
    questions = [
        "can I send it back and get my money?",
        "how long till it arrives?",
        "nice weather",
        "",
    ]
    assert select(stocked, *questions) == [["returns.md"], ["shipping.md"], [], []]
    assert select(stocked, questions[0]) == [["returns.md"]]


def test_a_passage_that_does_not_fit_is_left_out(stocked):
    assert select(stocked, "can I return it for a refund?", max_tokens=5) == [[]]


def test_an_edit_embeds_only_the_new_text_and_retires_the_old(stocked, monkeypatch):
    select(stocked)
    embedded, embed = [], Embedder.embed
    monkeypatch.setattr(
        Embedder, "embed", lambda e, texts: embedded.extend(texts) or embed(e, texts)
    )
    store(stocked, {"returns.md": "Returns are accepted for 14 days."})
    base = open_knowledge_base(stocked, stocked.warehouse.head())
    assert embedded == ["returns\nReturns are accepted for 14 days."]
    assert [p.text for p in base.select(["can I return it?"])[0]] == [embedded[0][8:]]


def test_without_the_model_it_says_so_and_searches_words(stocked, caplog, monkeypatch):
    def offline(*_, **__):
        raise OSError("no route to host")

    monkeypatch.setattr("shopcorpus.knowledge_base.embedder.hf_hub_download", offline)
    found = select(stocked, 'a "refund" AND (please', "如何申请发票", "nice weather", "?!")
    assert found == [["returns.md"], ["发票.md"], [], []]
    assert "full-text search" in caplog.text


def test_an_open_index_is_not_disturbed_by_a_later_one(stocked):
    earlier = open_knowledge_base(stocked, stocked.warehouse.head())
    store(stocked, {"returns.md": "Returns are accepted for 14 days."})
    select(stocked)
    assert [p.text for p in earlier.select(["can I return it?"])[0]] == [POLICIES["returns.md"]]
