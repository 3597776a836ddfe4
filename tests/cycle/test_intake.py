import gzip
import json
import shutil
import time

import pytest

from shopcorpus.cycle import arrivals
from shopcorpus.cycle.arrivals import Arrivals
from shopcorpus.cycle.intake import SET_ASIDE, ingest_arrivals
from shopcorpus.cycle.stages import Cycle
from shopcorpus.erasure import erase
from shopcorpus.errors import InputError
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.catalog import Product
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.row import Reject
from shopcorpus.warehouse.workspace import CONFIG_FILE, Workspace


def chat(id_, text="Where is my parcel?"):
    messages = [{"role": "user", "content": text}, {"role": "assistant", "content": "On its way."}]
    return json.dumps({"id": id_, "customer_id": f"customer-{id_}", "messages": messages}) + "\n"


def new(workspace, later=0):
    return [file.path.name for file in Arrivals(workspace, time.time() + later).sorted_out()[1]]


def stored(workspace):
    return sorted(row.source_id for row in workspace.warehouse.head().rows(Dialogue))


@pytest.fixture
def logs(workspace):
    return workspace.inbox("logs")


@pytest.fixture
def take(workspace, monkeypatch):
    monkeypatch.setattr(arrivals, "QUIET_SECONDS", 0)
    monkeypatch.setattr(arrivals, "CUT_SHORT_SECONDS", 0)
    return lambda: ingest_arrivals(workspace, Cycle())


def test_a_file_waits_until_its_writer_seems_done(workspace, logs):
    (logs / "whole.jsonl").write_text(chat("1"))
    (logs / "cut.jsonl").write_text(chat("2")[:40])
    for name in ("a.jsonl.part", "b.tmp", ".c.jsonl"):
        (logs / name).write_text(chat(name))
    with (logs / "open.jsonl").open("w") as file:
        print(chat("3"), end="", file=file, flush=True)
        assert new(workspace) == []
        assert new(workspace, later=20) == ["whole.jsonl"]
        assert set(new(workspace, later=50)) == {"whole.jsonl", "cut.jsonl"}
        assert "open.jsonl" in new(workspace, later=700)
    assert "open.jsonl" in new(workspace, later=20)


def test_the_same_content_is_new_only_once_under_any_name(workspace, logs, take):
    for name in ("a.jsonl", "b.jsonl"):
        (logs / name).write_text(chat("1"))
    assert take().accepted == {"logs": 1}
    for name in ("a.jsonl", "c.json"):
        (logs / name).write_text(chat("1"))
    assert new(workspace) == []
    (logs / "a.jsonl").write_text(chat("2"))
    assert take().accepted == {"logs": 1}
    assert stored(workspace) == ["1", "2"]


def test_the_latest_catalog_counts_whatever_its_name_and_may_be_an_old_one(workspace, take):
    for name, price in [("z.csv", 10), ("a.csv", 20), ("z.csv", 30), ("z.csv", 10)]:
        (workspace.inbox("catalog") / name).write_text(f"id,title,price\nP1,Kettle,{price}\n")
        take()
        (product,) = workspace.warehouse.head().rows(Product)
        assert product.variants[0].price_minor == price * 100


def test_files_that_belong_together_are_joined_though_they_come_apart(workspace, logs, take):
    header = "tweet_id,author_id,inbound,created_at,text,in_response_to_tweet_id\n"
    (logs / "1.csv").write_text(header + "1,ann,True,2024-01-01 10:00,Where is my parcel?,\n")
    take()
    (logs / "2.csv").write_text(header + "2,shop,False,2024-01-01 10:05,On its way.,1\n")
    take()
    (dialogue,) = workspace.warehouse.head().rows(Dialogue)
    assert [message.role for message in dialogue.messages] == ["user", "assistant"]


def test_the_inbox_is_read_again_into_a_restored_warehouse(workspace, logs, take):
    (logs / "a.jsonl").write_text(chat("1"))
    take()
    shutil.rmtree(workspace.root / "warehouse")
    assert new(Workspace.open(workspace.root)) == ["a.jsonl"]


def test_corrupt_files_are_set_aside_whole_with_reasons_and_block_no_other(workspace, logs, take):
    corrupt = {
        "noise.jsonl": bytes(range(256)) * 4,
        "empty.jsonl": b"",
        "cut.jsonl.gz": gzip.compress(chat("9").encode())[:14],
        "broken.zip": b"PK\3\4 and no more",
        "prose.txt": b"Dear shop",
    }
    for name, data in (corrupt | {"good.jsonl": chat("1").encode() + b"{a bad line\n"}).items():
        (logs / name).write_bytes(data)
    cycle = take()
    assert (cycle.accepted, cycle.rejected, cycle.set_aside) == ({"logs": 1}, {"logs": 1}, 5)
    aside = workspace.root / SET_ASIDE / "logs"
    reasons = {reject.reason for reject in workspace.warehouse.head().rows(Reject)}
    for name, data in corrupt.items():
        assert (aside / name).read_bytes() == data
        reason = json.loads((aside / f"{name}.reason.json").read_text())["reason"]
        assert reason.startswith(name)
        assert any(each.startswith(name) for each in reasons)
    assert new(workspace) == []

    (logs / "prose.txt").write_text("Another letter")
    take()
    assert {path.read_text() for path in aside.rglob("prose.txt")} == {
        "Dear shop",
        "Another letter",
    }


def test_a_file_that_breaks_its_reader_blocks_no_other(workspace, logs, take, monkeypatch):
    records = Source.records

    def breaking(source):
        for item in records(source):
            if item.line == 30:
                raise RuntimeError("a fault in the reader")
            yield item

    monkeypatch.setattr(Source, "records", breaking)
    (logs / "long.jsonl").write_text("".join(chat(f"x{number}") for number in range(30)))
    (logs / "short.jsonl").write_text(chat("1"))
    assert take().set_aside == 1
    assert stored(workspace) == ["1"]


def test_no_file_is_blamed_for_a_fault_of_the_workspace(workspace, logs, take, monkeypatch):
    (logs / "a.jsonl").write_text(chat("1"))
    take()
    (logs / "b.jsonl").write_text(chat("2"))
    monkeypatch.setenv("SHOPCORPUS_KEY", "another key")
    with pytest.raises(InputError, match="another key"):
        ingest_arrivals(Workspace.open(workspace.root), Cycle())
    assert new(workspace) == ["b.jsonl"]


def test_erase_reaches_what_was_set_aside(workspace, logs, take, traces):
    address = "zebulon.quixley@postbox.org"
    (logs / "a.jsonl").write_text(chat("1", f"Write to {address}") + chat("2"))
    (logs / "b.jsonl").write_text(f'{{"from": "{address}", "te\n{{"from": "another", "te\n')
    (logs / "c.csv").write_text(f"{address},x\nanother,y\n")
    assert take().set_aside == 2
    report = erase(workspace, address)
    assert f"{SET_ASIDE}/logs/b.jsonl" in report.inbox
    assert (report.status, report.blocked) == ("erased", ())
    assert not traces(workspace.root, [address])
    assert "another" in (workspace.root / SET_ASIDE / "logs" / "b.jsonl").read_text()


def test_a_file_whose_ratings_are_in_doubt_is_set_aside_with_the_question(workspace, logs, take):
    doubtful = json.dumps(json.loads(chat("1")) | {"rating": 1})
    (logs / "ones.jsonl").write_text(doubtful)
    (logs / "sound.jsonl").write_text(chat("2"))
    assert (take().set_aside, stored(workspace)) == (1, ["2"])
    kept = workspace.root / SET_ASIDE / "logs"
    assert (kept / "ones.jsonl").read_text() == doubtful
    assert "--scale 0..1" in (kept / "ones.jsonl.reason.json").read_text()
    [reject] = workspace.warehouse.head().rows(Reject)
    assert "cannot tell the scale" in reject.reason


def test_an_implausible_file_is_set_aside_with_its_hint(workspace, logs, take):
    (logs / "odd.csv").write_text("chat,role,text\n1,customer,My lid?\n1,user,Sorry about that.\n")
    (logs / "sound.csv").write_text("chat,role,text\n2,customer,Hi\n2,agent,Hello\n")
    assert (take().set_aside, stored(workspace)) == (1, ["2"])
    reason = workspace.root / SET_ASIDE / "logs" / "odd.csv.reason.json"
    assert json.loads(reason.read_text())["reason"].endswith("--agent-role user")


def test_an_earlier_file_that_is_now_in_doubt_holds_up_no_other(workspace, logs, take):
    (logs / "old.csv").write_text("chat,role,text,csat\n1,customer,Hi,1\n1,agent,Hello,1\n")
    (workspace.root / CONFIG_FILE).write_text("[logs]\nbest_rating = 1\n")
    ingest_arrivals(Workspace.open(workspace.root), Cycle())
    (logs / "new.csv").write_text("chat,role,text\n2,customer,Hi\n2,agent,Hello\n")
    assert (take().set_aside, stored(workspace)) == (0, ["1", "2"])
