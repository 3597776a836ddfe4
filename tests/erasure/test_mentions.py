"""Dialogues that have the customer's address only where a reader drops it."""

import csv
import io
import json

import pytest
from msgspec.structs import replace

from shopcorpus.erasure import erase
from shopcorpus.ingest.stage import ingest
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.versions.gc import collect

HERS = "odile.varga@post.test"
SIGNED = f"The pack strap is torn.\n\nBest regards,\nOdile Varga\n{HERS}"
QUOTED = f"any news?\n\nOn 3 Mar 2026, Odile Varga <{HERS}> wrote:\n> I live at 7 Tollgate Road"
HTML = f'<p>The pack strap is torn.</p><a href="mailto:{HERS.upper().replace("@", "&#64;")}">me</a>'
TRACES = [HERS, "Odile", "Tollgate", "pack strap", "where is my tent"]


def left(workspace):
    return {dialogue.source_id for dialogue in workspace.warehouse.head().rows(Dialogue)}


@pytest.fixture
def mail(chat):
    return (
        chat("e1", "c-1", f"my email is {HERS}, where is my tent", "Which order?")
        + chat("e2", None, SIGNED, "Could you send a photo?")
        + chat("e3", "c-2", QUOTED, "Which stove was it?")
        + chat("e4", "c-3", "do you sell gloves", "Which size?")
        + chat("e5", "c-2", "do you sell hats", "Which size?")
    )


@pytest.mark.parametrize("given", [HERS, "c-1"])
@pytest.mark.parametrize("in_inbox", [True, False])
def test_a_signed_and_a_quoting_mail_go_and_stay_out(
    workspace, tmp_path, chat, mail, traces, given, in_inbox
):
    (path := (workspace.inbox("logs") if in_inbox else tmp_path) / "mail.jsonl").write_text(mail)
    ingest(workspace, "logs", [path])
    assert not traces(workspace.root / "warehouse", [HERS, "Tollgate"])
    report = erase(workspace, given)
    assert (report.status, report.bystanders, left(workspace)) == ("erased", 1, {"e4", "e5"})
    (later := tmp_path / "later.jsonl").write_text(mail + chat("new", None, SIGNED, "Again?"))
    assert ingest(workspace, "logs", [later]).added == 0
    assert traces(workspace.root, TRACES) == set()


def as_table(header, rows):
    csv.writer(text := io.StringIO()).writerows([header, *rows])
    return text.getvalue()


def as_tickets(text, via):
    common = {"subject": "Help", "requester_id": None, "via": {}}
    hers = common | {"id": 1, "description": text, "via": via}
    return json.dumps({"tickets": [hers, common | {"id": 2, "description": "Hello there"}]})


MESSAGES = ["conversation_id", "role", "text", "cc"]
OTHER = [["2", "customer", "Hello there", ""], ["2", "agent", "Hi", ""]]
PLAIN = "The pack strap is torn."
EXPORTS = {
    "signed.csv": as_table(MESSAGES, [["1", "customer", SIGNED, ""], *OTHER]),
    "html.csv": as_table(MESSAGES, [["1", "customer", HTML, ""], *OTHER]),
    "column.csv": as_table(MESSAGES, [["1", "customer", PLAIN, HERS], *OTHER]),
    "pairs.csv": as_table(
        ["conversation_id", "question", "answer"], [["1", SIGNED, "Sorry"], ["2", "Hello", "Hi"]]
    ),
    "chain.csv": as_table(
        ["id", "in_reply_to", "role", "text"],
        [["1", "", "customer", SIGNED], ["2", "", "customer", "Hello"], ["3", "2", "agent", "Hi"]],
    ),
    "signed.json": as_tickets(SIGNED, {}),
    "header.json": as_tickets(PLAIN, {"channel": "email", "source": {"to": {"address": HERS}}}),
}


@pytest.mark.parametrize("in_inbox", [True, False])
@pytest.mark.parametrize("name", EXPORTS)
def test_it_is_found_in_every_kind_of_export(workspace, tmp_path, traces, name, in_inbox):
    (path := (workspace.inbox("logs") if in_inbox else tmp_path) / name).write_text(EXPORTS[name])
    ingest(workspace, "logs", [path])
    assert left(workspace) == {"1", "2"}
    assert erase(workspace, HERS).status == "erased"
    assert (left(workspace), traces(workspace.root, TRACES)) == ({"2"}, set())


def test_what_an_earlier_release_stored_is_found_by_its_export(workspace, mail, traces):
    (path := workspace.inbox("logs") / "mail.jsonl").write_text(mail)
    ingest(workspace, "logs", [path])
    with workspace.warehouse.transaction() as transaction:
        transaction.replace(Dialogue)
        for dialogue in transaction.base.rows(Dialogue):
            transaction.put(replace(dialogue, known_by=()))
    collect(workspace)
    assert erase(workspace, HERS).status == "erased"
    assert (left(workspace), traces(workspace.root, TRACES)) == ({"e4", "e5"}, set())


@pytest.mark.parametrize(("shop", "mails"), [("help@fernhill.org", 1), ("sam@fernhill.org", 4)])
def test_an_address_that_signs_the_shops_mail_is_not_theirs(workspace, chat, shop, mails):
    reply = f"It is on its way.\n\nKind regards,\nSam Reed\n{shop}"
    others = [chat(f"o{n}", None, f"Where is order {n}?", reply) for n in range(mails)]
    (path := workspace.inbox("logs") / "mail.jsonl").write_text(
        chat("a", "c-1", f"I wrote to {shop}") + "".join(others)
    )
    ingest(workspace, "logs", [path])
    report = erase(workspace, "c-1")
    assert (report.status, report.shared, len(left(workspace))) == ("erased", 1, mails)


def test_a_business_address_is_found_when_it_is_the_one_given(workspace, tmp_path, chat):
    signed = SIGNED.replace(HERS, "info@varga.test")
    (path := tmp_path / "mail.jsonl").write_text(chat("a", None, signed) + chat("b", None, "Hi"))
    ingest(workspace, "logs", [path])
    erase(workspace, "info@varga.test")
    assert left(workspace) == {"b"}


def test_the_command_says_when_something_of_theirs_is_left(workspace, mail, shopcorpus):
    (path := workspace.root / "mail.jsonl").write_text(mail)
    ingest(workspace, "logs", [path])
    printed = shopcorpus(workspace.root, "erase", "--customer", HERS, "--yes").stdout
    assert ("Erased" in printed, "NOT gone" in printed) == (False, True)
    assert printed.endswith("left as they are: mail.jsonl.\n")
