"""Tags, `gc` and `verify`, on versions that are written by hand."""

import json
import threading
from datetime import UTC, datetime
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shopcorpus.errors import InputError
from shopcorpus.schemas.catalog import Document
from shopcorpus.schemas.conversation import Message
from shopcorpus.schemas.corpus import Example, Version
from shopcorpus.versions.gc import collect
from shopcorpus.versions.verify import verify
from shopcorpus.warehouse.workspace import Workspace


def example(id_, text):
    return Example(id=id_, origin="log", split="train", messages=(Message("user", text),))


def publish(workspace, id_, texts=None):
    with workspace.warehouse.transaction() as transaction:
        transaction.replace(Example)
        for pair in (texts or {"shared": "same", "own": id_}).items():
            transaction.put(example(*pair))
        counts = {"examples": {}, "problems": 0, "rejected": 0, "checks": ()}
        transaction.publish(Version(id=id_, created_at=datetime.now(UTC), seed=0, **counts))


def texts(snapshot):
    return {row.id: row.messages[0].content for row in snapshot.rows(Example)}


def contents(workspace):
    return {v.id: texts(workspace.warehouse.at(v)) for v in workspace.warehouse.versions()}


def files(workspace):
    return {path for path in (workspace.root / "warehouse").rglob("*.*") if path.is_file()}


@pytest.fixture
def shop(workspace):
    for id_ in ("a1", "b2", "c3", "d4"):
        publish(workspace, id_)
    return workspace


def test_a_tag_names_a_version_and_moves_only_on_request(shop):
    warehouse = shop.warehouse
    warehouse.tag("v1", "b")
    publish(shop, "e5")
    assert [warehouse.version(name).id for name in ("v1", "latest")] == ["b2", "e5"]
    with pytest.raises(InputError, match="--move"):
        warehouse.tag("v1")
    warehouse.tag("v1", move=True)
    assert warehouse.tags() == {"v1": "e5"}
    warehouse.untag("v1")
    with pytest.raises(InputError, match="No version"):
        warehouse.version("v1")


@pytest.mark.parametrize("name", ["latest", "beef", "12", "", "a b", "../x", "v" * 65])
def test_a_tag_cannot_hide_an_id_or_latest(shop, name):
    with pytest.raises(InputError, match="cannot be a tag"):
        shop.warehouse.tag(name)


def test_one_percent_of_new_rows_costs_about_one_percent_of_disk(workspace):
    rows = {str(number): Random(number).randbytes(200).hex() for number in range(5050)}
    publish(workspace, "one", dict(list(rows.items())[:5000]))
    before = workspace.warehouse.log.files.total_size()
    publish(workspace, "two", rows)
    assert workspace.warehouse.log.files.total_size() / before < 1.015


def test_gc_keeps_what_a_tag_a_model_and_the_newest_version_need(shop, add_model, shopcorpus):
    shop.warehouse.tag("v1", "a1")
    add_model(shop, "sft-1", [], version="c3")
    before, stored = contents(shop), files(shop)
    preview = shopcorpus(shop.root, "gc", "--json").json
    assert preview["removed"] == ["b2"]
    assert preview["kept"] == {"a1": ["tag v1"], "c3": ["model sft-1"], "d4": ["newest"]}
    assert files(shop) == stored
    assert collect(shop).bytes > 0
    assert contents(shop) == {id_: rows for id_, rows in before.items() if id_ != "b2"}
    assert verify(shop).ok
    assert collect(shop).files == 0
    with pytest.raises(InputError, match="b2 was collected"):
        shop.warehouse.version("b")
    publish(shop, "b2")
    assert contents(shop)["b2"] == before["b2"]


def test_gc_frees_superseded_rows_and_the_files_of_killed_writers(shop, traces):
    for name in ("data/examples/left.parquet", "versions/left.json.gz", "commits/.left.draft"):
        (shop.root / "warehouse" / name).write_text("half")
    publish(shop, "e5", {"shared": "same", "own": "an old text"})
    publish(shop, "f6", {"x": "1", "own": "another old text"})
    publish(shop, "g7", {"x": "1"})
    collect(shop)
    assert traces(shop.root / "warehouse", ["half", "old text"]) == set()
    assert contents(shop) == {"g7": {"x": "1"}}
    assert len(files(shop)) == 3


def test_gc_spares_what_a_reader_has_open(shop):
    version, head = shop.warehouse.at(shop.warehouse.version("b2")), shop.warehouse.head()
    publish(shop, "e5", {"new": "rows"})
    assert collect(shop).kept["b2"] == ("being read",)
    assert (texts(version)["own"], texts(head)["own"]) == ("b2", "d4")
    del version, head
    assert collect(shop).removed == ("b2",)
    assert len(files(shop)) == 3


def test_gc_waits_for_a_running_writer(shop, monkeypatch):
    monkeypatch.setattr("shopcorpus.warehouse.transaction._PART_ROWS", 1)
    with shop.warehouse.transaction() as transaction:
        transaction.put(Document(id="d", title="t", text="written, and not yet committed"))
        (collector := threading.Thread(target=collect, args=[shop])).start()
        collector.join(0.3)
        assert collector.is_alive()
    collector.join()
    assert [document.id for document in shop.warehouse.head().rows(Document)] == ["d"]
    assert len(shop.warehouse.versions()) == 1


rows = st.dictionaries(st.sampled_from("abcde"), st.sampled_from("xy"), min_size=1)


@settings(max_examples=25)
@given(st.lists(st.tuples(rows, st.booleans(), st.booleans()), min_size=1, max_size=6))
def test_no_history_of_versions_tags_and_gc_loses_a_row(tmp_path_factory, history):
    workspace, expected = Workspace.create(tmp_path_factory.mktemp("history")), {}
    for number, (own, is_tagged, collects) in enumerate(history):
        publish(workspace, f"id{number}", own)
        expected[f"id{number}"] = own
        if is_tagged:
            workspace.warehouse.tag(f"v{number}")
        if collects:
            collect(workspace)
            kept = {f"id{number}", *workspace.warehouse.tags().values()}
            expected = {id_: own for id_, own in expected.items() if id_ in kept}
        assert contents(workspace) == expected
        assert workspace.warehouse.head().count(Example) == len(own)
    assert verify(workspace).ok


def test_verify_names_any_file_in_which_a_bit_has_changed(shop):
    assert verify(shop).files == len(files(shop))
    for number, path in enumerate(sorted(files(shop))):
        sound = path.read_bytes()
        damaged = bytearray(sound)
        damaged[Random(number).randrange(len(sound))] ^= 1
        path.write_bytes(damaged)
        assert [d.file for d in verify(shop).damaged] == [str(path.relative_to(shop.root))]
        path.write_bytes(sound)


def test_verify_fails_and_says_which_versions_need_a_missing_file(shop, shopcorpus):
    snapshot = shop.warehouse.at(shop.warehouse.version("b2"))
    (path := snapshot.path(Example, snapshot.table(Example).parts[-1].name)).unlink()
    result = shopcorpus(shop.root, "verify", "--json", status=1)
    name = str(path.relative_to(shop.root))
    assert result.json["damaged"] == [{"file": name, "fault": "is missing", "needed_by": ["b2"]}]
    assert name in result.stderr


def test_a_newer_workspace_is_refused_before_its_settings_are_read(shop, shopcorpus):
    newest = max((shop.root / "warehouse" / "commits").iterdir())
    newest.write_text(json.dumps(json.loads(newest.read_text()) | {"format": 2}))
    (shop.root / "shopcorpus.toml").write_text("[from_the_future]")
    message = shopcorpus(shop.root, "versions", status=2).stderr
    assert "has format 2, and this release reads up to 1. Upgrade shopcorpus." in message
