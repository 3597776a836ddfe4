import json
from datetime import UTC, datetime

import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shopcorpus.errors import InputError
from shopcorpus.schemas.catalog import Document
from shopcorpus.schemas.conversation import Call, Dialogue, Message, Span
from shopcorpus.schemas.corpus import Example, Version
from shopcorpus.warehouse.files import Files
from shopcorpus.warehouse.sql import query
from shopcorpus.warehouse.store import Warehouse


@pytest.fixture
def warehouse(tmp_path):
    return Warehouse(Files(tmp_path))


def document(id_, text="text"):
    return Document(id=id_, title="title", text=text)


def write(warehouse, *rows, key=None):
    with warehouse.transaction(key) as transaction:
        return [transaction.put(row) for row in rows]


def texts(snapshot):
    return sorted((row.id, row.text) for row in snapshot.rows(Document))


def publish(warehouse, name):
    with warehouse.transaction() as transaction:
        transaction.replace(Example)
        transaction.put(Example(id=name, origin="log", split="train", messages=()))
        counts = {"examples": {}, "problems": 0, "rejected": 0, "checks": ()}
        transaction.publish(Version(id=name, created_at=datetime.now(UTC), seed=0, **counts))


def test_a_nested_row_comes_back_as_it_went_in(warehouse):
    time = datetime(2026, 3, 1, 9, 30, tzinfo=UTC)
    calls = (Call("find", {"zip": "00123", "nested": [1, {"a": None}]}, "c1"),)
    message = Message("assistant", "你好", calls=calls, time=time, stand_ins=(Span(0, 1, "name"),))
    row = Dialogue(id="d", source_id="007", messages=(message,), started_at=time, reward=0.5)
    write(warehouse, row)
    assert list(warehouse.head().rows(Dialogue)) == [row]


def test_writing_the_same_rows_again_changes_no_file(warehouse, tmp_path):
    assert write(warehouse, document("a")) == ["added"]
    files = set(tmp_path.rglob("*"))
    assert write(warehouse, document("a")) == ["unchanged"]
    assert set(tmp_path.rglob("*")) == files


def test_an_update_rewrites_no_file_and_spares_older_snapshots(warehouse, tmp_path):
    write(warehouse, document("a", "old"), document("b"))
    before, files = warehouse.head(), {p: p.read_bytes() for p in tmp_path.rglob("*.*")}
    assert write(warehouse, document("a", "new")) == ["updated"]
    assert texts(warehouse.head()) == [("a", "new"), ("b", "text")]
    assert texts(before) == [("a", "old"), ("b", "text")]
    assert all(path.read_bytes() == data for path, data in files.items())


rows = st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from("xy")), max_size=5)


@given(st.lists(st.tuples(rows, st.booleans()), max_size=5))
def test_any_history_of_writes_behaves_like_a_dict(tmp_path_factory, history):
    warehouse, expected = Warehouse(Files(tmp_path_factory.mktemp("warehouse"))), {}
    for pairs, exclusive in history:
        with warehouse.transaction() as transaction:
            if exclusive:
                transaction.replace(Document)
            for pair in pairs:
                transaction.put(document(*pair))
        expected = dict(pairs) if exclusive else expected | dict(pairs)
    head = warehouse.head()
    assert texts(head) == sorted(expected.items())
    assert head.count(Document) == len(expected)
    seen = query(head, "SELECT id, text FROM documents ORDER BY id").to_pylist()
    assert [(row["id"], row["text"]) for row in seen] == texts(head)


def test_added_rows_are_read_back_whether_written_or_not(warehouse, monkeypatch):
    monkeypatch.setattr("shopcorpus.warehouse.transaction._PART_ROWS", 2)
    with warehouse.transaction() as transaction:
        for id_ in "abcde":
            transaction.put(document(id_))
        for row in transaction.added(Document, ["a", "d", "e"]):
            transaction.put(document(row.id, row.text + "!"))
    expected = ["text!", "text", "text", "text!", "text!"]
    assert texts(warehouse.head()) == list(zip("abcde", expected, strict=True))


def test_a_failed_transaction_leaves_nothing(warehouse, tmp_path, monkeypatch):
    monkeypatch.setattr("shopcorpus.warehouse.transaction._PART_ROWS", 1)

    def fail():
        with warehouse.transaction() as transaction:
            transaction.put(document("a"))
            assert list(tmp_path.rglob("*.parquet"))
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert not list(tmp_path.rglob("*.*"))


def test_two_writers_lose_nothing_and_repeat_nothing(warehouse):
    with warehouse.transaction() as slow:
        slow.put(document("a"))
        slow.put(document("both"))
        write(warehouse, document("b"), document("both"))
    assert [id_ for id_, _ in texts(warehouse.head())] == ["a", "b", "both"]


def test_a_writer_notices_when_a_row_that_it_skipped_has_changed(warehouse):
    write(warehouse, document("a", "old"))

    def race():
        with warehouse.transaction() as slow:
            slow.put(document("a", "old"))
            write(warehouse, document("a", "new"))

    with pytest.raises(InputError, match="Run this one again"):
        race()


def test_another_key_is_refused_and_none_is_stored(warehouse, tmp_path):
    write(warehouse, document("a"), key=b"first secret")
    with pytest.raises(InputError, match="another key"):
        write(warehouse, document("b"), key=b"second secret")
    assert not any(b"secret" in path.read_bytes() for path in tmp_path.rglob("*.*"))


def test_a_version_keeps_its_examples_and_its_inputs(warehouse):
    write(warehouse, document("a", "then"))
    publish(warehouse, "one")
    write(warehouse, document("a", "now"))
    publish(warehouse, "two")
    first = warehouse.at(warehouse.version("on"))
    assert texts(first) == [("a", "then")]
    assert [example.id for example in first.rows(Example)] == ["one"]
    assert [example.id for example in warehouse.head().rows(Example)] == ["two"]


def test_a_version_that_is_published_again_is_listed_once_as_the_newest(warehouse):
    for name in ("one", "two", "one", "one"):
        publish(warehouse, name)
    assert [version.id for version in warehouse.versions()] == ["two", "one"]


def test_a_file_from_before_a_field_existed_still_opens(warehouse, tmp_path):
    write(warehouse, document("a"))
    (path,) = tmp_path.rglob("*.parquet")
    pq.write_table(pq.read_table(path).drop_columns("valid_to"), path)
    assert list(warehouse.head().rows(Document)) == [document("a")]
    assert query(warehouse.head(), "FROM documents").num_rows == 1


def test_a_newer_format_is_refused(warehouse, tmp_path):
    write(warehouse, document("a"))
    (tmp_path / "commits" / "00000002.json").write_text(json.dumps({"format": 2, "tables": 7}))
    with pytest.raises(InputError, match="Upgrade shopcorpus"):
        warehouse.head()


def test_a_damaged_file_is_named(warehouse, tmp_path):
    write(warehouse, document("a"))
    (path,) = tmp_path.rglob("*.parquet")
    path.write_bytes(b"")
    with pytest.raises(InputError, match=path.name):
        texts(warehouse.head())
