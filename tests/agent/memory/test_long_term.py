import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from shopcorpus.agent.memory.facts import Fact
from shopcorpus.agent.memory.long_term import LongTermMemory
from shopcorpus.agent.memory.store import FORMAT, MAX_FACTS, Memories
from shopcorpus.schemas.conversation import Message, Span

NOW = datetime.now(UTC)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "memory"


@pytest.fixture
def memories(folder):
    return Memories(folder, b"key")


@pytest.fixture
def buyer(chat):
    return lambda opening, who="C1": chat(opening, customer_id=who, signed_in=True)


@pytest.fixture
def visit(scripted, toolbox, folder):
    """A new agent acts on the conversation and finishes it. It gives what the model was shown."""

    def visit(talk):
        agent = scripted([LongTermMemory(Memories(folder, b"key"), toolbox)])
        agent.act([talk])
        agent.finish([talk])
        return agent.engine.shown()

    return visit


def test_the_next_conversation_gets_what_was_said_and_a_change_replaces_it(visit, buyer):
    visit(buyer("I wear a medium, and I love green."))
    second = visit(buyer("I've gone up to an XL. I don't like green any more."))
    assert "- Clothing size: medium\n- Likes: green" in second
    third = visit(buyer("Hello"))
    assert "- Clothing size: XL\n- Avoids: green" in third
    assert "medium" not in third
    assert "Likes" not in third


def test_only_a_customer_whom_the_host_vouches_for_reads_or_writes_it(visit, chat, buyer):
    visit(buyer("I love green."))
    strangers = [
        chat("I hate green.", customer_id="C1"),
        chat("I hate green.").identified("C1"),
        chat("I hate green.", customer_id="C1").identified("C1"),
        buyer("I hate green.", "C2").identified("C1"),
    ]
    assert not any("Likes" in visit(talk) for talk in strangers)
    assert "Likes: green" in visit(buyer("Hello"))


def test_the_context_only_grows_and_the_request_names_the_customer(
    visit, buyer, scripted, toolbox, memories
):
    visit(buyer("I love green."))
    agent, talk = scripted([LongTermMemory(memories, toolbox)]), buyer("I love red.")
    [first] = agent.act([talk])
    agent.finish([talk])
    [second] = agent.act([talk.exchange("Hi.", "Hi.")])
    assert second.context[: len(first.context)] == first.context
    assert agent.engine.requests[-1].customers == ("C1",)


def test_a_matter_opens_closes_and_lapses(visit, buyer, memories):
    talk = buyer("Hello").did("start_return", {}, order_id="#1001")
    result = talk.messages.pop()
    visit(talk)
    talk.messages.append(result)
    visit(talk.did("resend_item", {"error": "No."}, order_id="#1002"))
    shown = visit(buyer("Hello"))
    assert "A return on order #1001" in shown
    assert "#1002" not in shown
    assert memories.recall("C1", NOW + timedelta(days=31)) == []
    visit(buyer("Hello").did("issue_refund", {}, order_id="#1001"))
    assert "#1001" not in visit(buyer("Hello"))


def test_an_erased_customer_is_not_brought_back_by_an_open_chat(visit, buyer, memories, folder):
    visit(talk := buyer("I love green.", "ann@example.com"))
    visit(buyer("I love red.", "C2"))
    assert not any("ann" in path.name + path.read_text() for path in folder.iterdir())
    assert [memories.erase("ann@example.com") for _ in range(2)] == [True, False]
    visit(talk)
    assert memories.recall("ann@example.com", NOW) == []
    assert memories.recall("C2", NOW)


def test_it_is_bounded_and_keeps_sizes_and_the_newest(memories):
    memories.update("C1", [Fact("size", "shoes", "9", NOW)], NOW)
    memories.update("C1", [Fact("taste", str(n), "likes", NOW) for n in range(100)], NOW)
    memories.update("C1", [Fact("size", "shoes", "8", NOW - timedelta(hours=1))], NOW)
    first, *_, last = facts = memories.recall("C1", NOW)
    assert (len(facts), first.value, last.subject) == (MAX_FACTS, "9", "99")


def test_concurrent_writers_lose_nothing(folder, memories):
    def write(n):
        Memories(folder, b"key").update("C1", [Fact("taste", str(n), "likes", NOW)], NOW)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(MAX_FACTS)))
    assert len(memories.recall("C1", NOW)) == MAX_FACTS


@pytest.mark.parametrize("text", ["{", json.dumps({"format": FORMAT + 1})])
def test_an_unreadable_file_is_reported_and_left_alone(visit, buyer, folder, caplog, text):
    visit(buyer("I love green."))
    [path] = folder.glob("*.json")
    path.write_text(text)
    assert "green" not in visit(buyer("I love red."))
    assert (path.read_text(), str(path) in caplog.text) == (text, True)


def test_a_stand_in_is_not_remembered_as_a_taste(visit, buyer):
    talk = buyer("Hello")
    text = "I love Nolan Shelby. I love green."
    talk.messages.append(Message("user", text, stand_ins=(Span(7, 19, "name"),)))
    visit(talk)
    shown = visit(buyer("Hello"))
    assert "Likes: green" in shown
    assert "shelby" not in shown.lower()
