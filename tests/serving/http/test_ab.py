"""Splitting customers between two models, as a client sees it."""

import json

import openai
import pytest
from click.testing import CliRunner

from shopcorpus.cli import cli
from shopcorpus.erasure import erase

SPLIT = ("scripted", "rival")
CANCEL = ("cancel_order", {"order_id": "#W1001", "reason": "ordered_by_mistake"})
ORLA = {"metadata": {"customer_id": "orla_finch_12"}}


def who(chat):
    chat.say("Hello")
    return chat.completion.model


def arms(server, options):
    """The models that customers 0, 1, 2... get, until each has had two."""
    found = []
    while min(map(found.count, SPLIT)) < 2:
        assert len(found) < 60
        found.append(who(server.chat(**options(len(found)))))
    return found


def reported(server):
    return server.client.get("/ab", cast_to=object)["tests"]


def total(test, name):
    return test["a"][name] + test["b"][name]


@pytest.mark.parametrize(
    "options",
    [
        lambda n: {"metadata": {"customer_id": f"c{n}"}},
        lambda n: {"user": f"c{n}"},
        lambda n: {"metadata": {"conversation_id": f"c{n}"}},
    ],
)
def test_a_customer_or_a_named_chat_keeps_its_arm_across_restarts(start, options):
    servers = start(serving=SPLIT), start(serving=SPLIT)
    before, after = (arms(server, options) for server in servers)
    assert before == after
    [test] = reported(servers[1])
    assert (total(test, "conversations"), total(test, "units")) == (2 * len(after), len(after))
    assert test["b"]["units"] == before.count("rival")


def test_a_chat_with_no_name_keeps_its_arm_and_counts_once_across_a_restart(start):
    first, second = start(serving=SPLIT), start(serving=SPLIT)
    chats = [first.chat([{"role": "system", "content": f"Till {n}."}]) for n in range(12)]
    before = list(map(who, chats))
    for chat in chats:
        chat.server = second
    assert list(map(who, chats)) == before
    assert total(reported(second)[0], "conversations") == 12


def test_each_outcome_is_counted_for_the_arm_that_had_it(start, model):
    server = start(serving=SPLIT)
    chats = [server.chat(user="one") for _ in range(4)]
    arm, other = "ab" if [*map(who, chats)] == ["scripted"] * 4 else "ba"
    tool = {"type": "function", "function": {"name": "transferToHuman"}}
    model.will(("transferToHuman", {}), "Bye.", CANCEL, "Who are you?", ("no_such_lookup", {}))
    chats[0].say("A person, please", tools=[tool])
    chats[0].answer("done")
    chats[1].say("Cancel #W1001")
    chats[2].say("Anything new?", tools=[tool])
    for chat, rating in zip(chats, (5, 3, "bad"), strict=False):
        server.feedback(id=chat.completion.id, rating=rating)
    server.feedback(id=chats[0].completion.id, resolved=True)
    model.status = 404
    for chat in (chats[3], server.chat(user="one")):
        with pytest.raises(openai.InternalServerError):
            chat.say("Hello?")
    [test] = reported(server)
    rates = {name: found[arm]["value"] for name, found in test["outcomes"].items()}
    expected = {"handed_off": 1 / 4, "blocked": 1 / 4, "failed": 2 / 5, "liked": 1 / 3}
    assert rates == pytest.approx(expected | {"resolved": 1}, abs=1e-6)
    assert all(o[other] is o["difference"] is None for o in test["outcomes"].values())
    assert "Too few data" in test["warnings"][0]


def test_other_models_or_another_share_are_another_test(start):
    (moved := start(serving=SPLIT).chat(user="moved")).say("Hello")
    for serving in (SPLIT, (*SPLIT, 0.1), SPLIT[::-1]):
        who((server := start(serving=serving)).chat(user="one"))
    moved.server = server
    moved.say("Again")
    assert [(t["b"]["model"], t["share"], total(t, "units")) for t in reported(server)] == [
        ("scripted", 0.5, 1),
        ("rival", 0.1, 1),
        ("rival", 0.5, 1),
    ]


def test_the_command_gives_what_the_route_does_and_the_route_needs_the_token(start, shop):
    def command(*arguments):
        return CliRunner().invoke(cli, ["-C", str(shop.root), *arguments])

    assert "No conversation has been split" in command("ab").stdout
    assert "needs --against" in command("serve", "scripted", "--share", "0.2").stderr
    server = start(token="secret", serving=SPLIT)
    arms(server, lambda n: {"user": f"c{n}"})
    assert json.loads(command("ab", "--json").stdout)["tests"] == reported(server)
    assert all(part in command("ab").stdout for part in ("rival (B, 50%)", "+0.0 (", "Warning"))
    with pytest.raises(openai.AuthenticationError):
        server.client.with_options(api_key="wrong").get("/ab", cast_to=object)


def test_no_id_of_the_clients_is_stored(start, shop):
    options = {"user": "orla@gmail.com", "metadata": {"conversation_id": "ticket-orla"}}
    who(start(serving=SPLIT).chat(**options))
    assert b"orla" not in (shop.root / "served" / "journal.sqlite").read_bytes()


def test_erase_reaches_delivered_and_waiting_chats_and_the_report(start, shop):
    server = start(serving=SPLIT)
    server.chat(**ORLA).say("My kumquat lamp is late")
    server.logs()
    server.chat().say("The kumquat one. I am orla.finch@gmail.com")
    server.chat(user="tomas").say("Hello")
    assert erase(shop, "orla.finch@gmail.com").status == "erased"
    server.chat(**ORLA).say("About that kumquat lamp")
    assert total(reported(server)[0], "conversations") == len(server.logs()) == 1
    files = [path for path in shop.root.rglob("*") if path.is_file()]
    assert not [path for path in files if b"kumquat" in path.read_bytes()]


def test_an_erasure_on_another_host_reaches_the_journal(start, shop):
    server = start(serving=SPLIT)
    server.chat(**ORLA).say("Hello")
    elsewhere = (shop.root / "served").rename(shop.root.with_name("elsewhere"))
    erase(shop, "orla_finch_12")
    elsewhere.rename(shop.root / "served")
    assert reported(server)
    server.service.follow()
    assert not reported(server)


def test_a_guest_whose_only_chat_has_not_reached_the_inbox_can_be_erased(server, shop):
    server.chat().say("My kumquat lamp is late. I am nell.ruiz@gmail.com")
    assert erase(shop, "nell.ruiz@gmail.com", preview=True).served == 1
    assert not list(shop.inbox("logs").iterdir())
    assert erase(shop, "nell.ruiz@gmail.com").status == "erased"
    assert server.logs() == []
    assert b"kumquat" not in (shop.root / "served" / "journal.sqlite").read_bytes()


def test_nothing_new_is_remembered_of_an_erased_customer(server, shop, model, stand_in):
    erase(shop, "orla_finch_12")
    server.chat(**ORLA).say("I always wear size M.")
    model.will(("find_customer", {"email": stand_in("email", "orla.finch@gmail.com")}))
    server.chat().say("I always wear size M. I am orla.finch@gmail.com")
    assert "customer_id" in model.last
    assert not list(shop.root.glob("memory/*.json"))
    server.chat(metadata={"customer_id": "tomas_novak_7"}).say("I always wear size L.")
    assert len(list(shop.root.glob("memory/*.json"))) == 1
