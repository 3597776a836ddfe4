"""Served chats and erasures: whose a chat is, and what is served while one is unfinished."""

import sqlite3
from contextlib import closing

import openai
import pytest

from shopcorpus.erasure import erase
from shopcorpus.ingest.stage import ingest
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.serving.journal import _decode
from shopcorpus.warehouse.confirming import confirmed

ORLA = {"metadata": {"customer_id": "orla_finch_12"}}


def has_kumquats(shop):
    stored = str(list(shop.warehouse.head().rows(Dialogue))).encode()
    files = [path.read_bytes() for path in shop.root.rglob("*") if path.is_file()]
    return any(b"kumquat" in data for data in (stored, *files))


@pytest.mark.parametrize("reached", ["journal", "inbox", "warehouse"])
@pytest.mark.parametrize("user", ["u-77", "nell.ruiz@gmail.com"])
def test_a_chat_known_only_by_its_user_is_erased(server, shop, user, reached):
    server.chat(user=user).say("A kumquat lamp?")
    server.chat(user="u-78").say("Hello")
    if reached != "journal":
        server.logs()
        (shop.root / "served" / "journal.sqlite").unlink()  # As after 30 days.
    if reached == "warehouse":
        ingest(shop, "logs", [shop.inbox("logs")])
        for path in shop.inbox("logs").iterdir():
            path.unlink()
    assert has_kumquats(shop)
    assert erase(shop, user).status == "erased"
    server.chat(user=user).say("That kumquat lamp again")
    assert not has_kumquats(shop)
    kept = [*server.logs(), *shop.warehouse.head().rows(Dialogue)]
    assert (len(kept), "Hello" in str(kept)) == (1, True)


def test_a_user_who_is_the_customers_address_goes_with_the_customer(server, shop):
    server.chat(user="orla.finch@gmail.com").say("A kumquat lamp?")
    server.logs()
    erase(shop, "orla_finch_12")
    assert not has_kumquats(shop)


def test_logs_of_an_earlier_release_are_found_by_the_journal(server, shop, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("shopcorpus.serving.journal._whose", lambda _, log: _decode(log))
        server.chat(user="u-77").say("A kumquat lamp?")
        with closing(sqlite3.connect(shop.root / "served" / "journal.sqlite")) as db, db:
            without = "CAST(json_remove(CAST(log AS TEXT), '$.known_by') AS BLOB)"
            db.execute(f"UPDATE conversations SET log = {without}")
        server.logs()
    ingest(shop, "logs", [shop.inbox("logs")])
    assert [dialogue.known_by for dialogue in shop.warehouse.head().rows(Dialogue)] == [()]
    assert erase(shop, "u-77").status == "erased"
    assert not has_kumquats(shop)


def is_refused(chat):
    try:
        chat.say("Hello")
    except openai.InternalServerError as error:
        return error.status_code == 503
    return False


def test_only_the_customer_is_refused_while_an_erasure_runs_and_all_if_it_stops(server, shop):
    server.chat(**ORLA).say("A kumquat lamp?")
    with confirmed(shop, "orla_finch_12", preview=False):
        assert (is_refused(server.chat(**ORLA)), is_refused(server.chat())) == (True, False)
    assert is_refused(server.chat())
    server.service.follow()
    assert server.logs() == []
    erase(shop, "orla_finch_12")
    assert not is_refused(server.chat())
    assert not has_kumquats(shop)


@pytest.mark.parametrize("reached", ["journal", "warehouse"])
@pytest.mark.parametrize("id_", ["4711", "orla_finch_12"])
def test_the_folders_of_a_customers_chats_go_and_no_others(server, shop, id_, reached):
    for who, name in (id_, "k 1"), ("47110", "k2"):
        server.chat(metadata={"customer_id": who}).say("It is broken")
        server.chat(user=who, metadata={"conversation_id": name}).say("It is broken")
    for folder in (
        f"customers/{id_}",
        "customers/47110",
        "conversations/k%201",
        "conversations/k2",
    ):
        (path := shop.root / "media" / folder).mkdir(parents=True)
        (path / "a.png").write_bytes(b"photo")
    if reached == "warehouse":
        server.logs()
        (shop.root / "served" / "journal.sqlite").unlink()
        ingest(shop, "logs", [shop.inbox("logs")])
    theirs = ("media/conversations/k%201/a.png", f"media/customers/{id_}/a.png")
    assert erase(shop, id_, preview=True).media == erase(shop, id_).media == theirs
    assert {path.name for path in shop.root.glob("media/*/*")} == {"47110", "k2"}
    assert len(list(shop.root.glob("media/*/*/a.png"))) == 2
