"""Every release must pass these on format-1.tar.gz as it is. freeze.py made it."""

import json
import tarfile
from pathlib import Path

import pytest

from shopcorpus.erasure import erase
from shopcorpus.ingest.stage import ingest
from shopcorpus.schemas.corpus import Example
from shopcorpus.versions.diff import compare
from shopcorpus.versions.gc import collect
from shopcorpus.versions.verify import verify
from shopcorpus.versions.why import why
from shopcorpus.warehouse.sql import query
from shopcorpus.warehouse.tables import TABLES
from shopcorpus.warehouse.workspace import KEY_VARIABLE, Workspace


@pytest.fixture
def frozen(tmp_path, monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE)
    with tarfile.open(Path(__file__).with_name("format-1.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return Workspace.open(tmp_path)


def test_every_table_and_view_is_read(frozen):
    assert verify(frozen).ok
    head = frozen.warehouse.head()
    stored = [record for record, name in TABLES.items() if name in head.manifest.tables]
    assert len(stored) == len(head.manifest.tables) == 14
    assert all(len(list(head.rows(record))) == head.count(record) > 0 for record in stored)
    for view in query(head, "SHOW TABLES")["name"].to_pylist():
        query(head, f"FROM {view}")
    texts = query(head, "SELECT text FROM turns ORDER BY position")["text"].to_pylist()
    assert texts == ["Where is order A-1?", "It has shipped."]


def test_its_versions_tag_and_lineage_resolve(frozen):
    tagged = frozen.warehouse.version("v1")
    assert (tagged.id, tagged.example_count, bool(tagged.amended_at)) == ("aaaa", 2, True)
    assert [example.id for example in frozen.warehouse.at(tagged).rows(Example)] == ["e1", "e3"]
    (row,) = compare(frozen, "v1", "latest").rows()
    assert (row.id, row.causes) == ("e3", (("rule", "return_window"),))
    lineage = why(frozen, "e1")
    assert (lineage.source_id, lineage.line, len(lineage.exports)) == ("chat-1", 1, 1)


def test_it_takes_new_rows_and_keeps_its_erased_customer_out(frozen, tmp_path):
    said = [{"role": "user", "content": "Hello"}]
    chats = ({"id": id_, "customer_id": id_, "messages": said} for id_ in ("c-2", "c-3"))
    (path := tmp_path / "new.jsonl").write_text("\n".join(map(json.dumps, chats)))
    report = ingest(frozen, "logs", [path])
    assert (report.added, report.rejected) == (1, 1)
    assert erase(frozen, "c-1").rows["orders"] == 1
    assert collect(frozen).removed == ()
    assert verify(frozen).ok
