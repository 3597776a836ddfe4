"""A reject says where its record is and what is wrong with it, and nothing that it said."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shopcorpus.build.stage import build
from shopcorpus.cycle.intake import _Intake
from shopcorpus.dashboard.report import write_report
from shopcorpus.ingest.reader import ReadOptions
from shopcorpus.ingest.screening import without_values
from shopcorpus.ingest.stage import ingest, preview
from shopcorpus.schemas.row import BuildReject, Reject

NOTE = "serial refunder, do not trust"
GOOD = {"id": "a", "messages": [{"role": "user", "content": "Hi"}]}
NOTED = json.dumps({"id": "b", "messages": [{"role": "note", "content": NOTE}]})
TICKET = {"id": 1, "subject": "Hi", "description": "Hi", "requester_id": 5, "via": {}}
TABLE = "conversation_id,role,text,time\n1,customer,Hi,2026-01-01\n1,agent,Hello,2026-01-01\n"
FILES = {
    "cut.jsonl": f"{json.dumps(GOOD)}\n{NOTED[:-4]}\n",
    "cut.jsonl.gz": f"{json.dumps(GOOD)}\n{NOTED[:-4]}\n",
    "quote.jsonl": f'{json.dumps(GOOD)}\n{{"content": "he said "refunder": {NOTE}"}}\n',
    "key.jsonl": f"{json.dumps(GOOD)}\n{json.dumps({'refunder': 1, NOTE: 2})}\n",
    "role.jsonl": f"{json.dumps(GOOD)}\n{NOTED.replace('note', NOTE)}\n",
    "date.jsonl": f"{json.dumps(GOOD)}\n{json.dumps(GOOD | {'started_at': NOTE})}\n",
    "array.json": f"[{json.dumps(GOOD)}, {NOTED.replace('content', 'txt')}]",
    "cells.csv": f"{TABLE}2,note,{NOTE},x,y\n",
    "open.csv": f'{TABLE}2,note,"{NOTE},2026-01-01\n',
    "shifted.csv": f'{TABLE}2,note,x,"{NOTE}"\n',
    "zendesk.json": json.dumps({"tickets": [TICKET, TICKET | {"id": [], "description": NOTE}]}),
}


@pytest.mark.parametrize("name", FILES)
def test_a_note_in_a_bad_record_is_neither_stored_nor_printed(workspace, tmp_path, caplog, name):
    data = FILES[name].encode()
    (path := tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    shown = preview(workspace, "logs", [path], ReadOptions())
    assert ingest(workspace, "logs", [path]).rejected == 1
    (reject,) = workspace.warehouse.head().rows(Reject)
    assert reject.line > 1 or "record 2" in reject.reason
    assert reject.reason in caplog.text
    assert "refunder" not in f"{reject} {shown} {caplog.text}"


def test_a_file_that_is_set_aside_is_not_quoted(workspace, caplog):
    (path := workspace.inbox("logs") / "a.csv").write_text("x")
    _Intake(workspace, "logs", [])._put_aside(path, repr(KeyError(NOTE)))
    (reject,) = workspace.warehouse.head().rows(Reject)
    assert reject.reason == "KeyError('…')"
    assert "refunder" not in caplog.text


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        (NOTED, '{"id":"…","messages":[{"role":"…","content":"…"}]}'),
        (NOTED[:-9], '{"id":"…","messages":[{"role":"…","content":"…'),
        ('{"mia_li": {"customerId": 71, "body": ""}}', '{"…":{"customerId":0,"body":""}}'),
        ('7,note,"a, b",Mia Li', '0,…,"…",…'),
        ("id 4411", "id 4411"),
        ("id 5035550142", "…"),
    ],
)
def test_only_the_shape_of_a_record_stays(text, shape):
    assert without_values(Reject.of("ingest", "", "a", 1, text)).text == shape


@pytest.mark.parametrize(
    ("reason", "shown"),
    [
        ("unknown role 'it\\'s \"Mia\"': use user", "unknown role '…': use user"),
        ("the amount \"Mia's 'big' order is ca…", "the amount '…'"),
        ("malformed JSON: expecting ',' delimiter", "malformed JSON: expecting `,` delimiter"),
        ("the ticket id 5.03555E+11 has lost digits", "the ticket id … has lost digits"),
        ("Its columns are 1 `mia li`, 2 `text`.", "Its columns are 1 `…`, 2 `text`."),
        ("the row's id is that of line 1234567", "the row's id is that of line 1234567"),
    ],
)
def test_a_reason_loses_what_it_quotes(reason, shown):
    assert without_values(Reject.of("ingest", reason, "a", 1)).reason == shown


TEXT = st.lists(st.sampled_from([*"\"'\\{}:,` \t\nb1…", "id", "1234567", "null"])).map("".join)


@given(st.sampled_from(["ingest", "gate"]), TEXT, TEXT, st.integers(1, 50))
def test_a_second_pass_changes_nothing(stage, reason, text, times):
    once = without_values(Reject.of(stage, reason, "a", 1, text * times))
    assert without_values(once) == once


def test_what_an_earlier_release_stored_is_shown_nowhere(copy, tmp_path, shopcorpus):
    old = Reject.of("ingest", f"unknown role {NOTE!r}", "old.jsonl", 7, NOTED, "row")
    with copy.warehouse.transaction() as transaction:
        transaction.put(old)
        transaction.put(BuildReject.of("gate", f"expected that ({NOTE!r})", "", 1, NOTE, "row"))
    commands = (["rejects"], ["sql", "FROM rejects"], ["why", "row"])
    for command in commands:
        printed = shopcorpus(copy.root, *command, "--json").stdout
        assert ("unknown role" in printed, "refunder" in printed) == (True, False)
    build(copy.overridden("build", problems=5))
    write_report(copy, tmp_path / "report")
    pages = "".join(page.read_text() for page in (tmp_path / "report").glob("*.html"))
    assert ("unknown role" in pages, "refunder" in pages) == (True, False)
