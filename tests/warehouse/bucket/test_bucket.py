"""One file, so that one server does for all."""

import io
import json
import os
import pickle
import re
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from urllib.parse import parse_qs, urlsplit

import pyarrow.parquet as pq
import pytest

from shopcorpus.agent.memory.facts import Fact
from shopcorpus.agent.memory.store import Memories
from shopcorpus.errors import CheckError, InputError
from shopcorpus.ingest.stage import ingest
from shopcorpus.llm.cache import ReplyCache
from shopcorpus.pipeline.build import build
from shopcorpus.pipeline.demo import SHOP
from shopcorpus.pipeline.engines import CACHE_FILE, reply_customers
from shopcorpus.pipeline.erase import erase
from shopcorpus.pipeline.evaluating import evaluate
from shopcorpus.pipeline.gc import collect
from shopcorpus.pipeline.initial import set_up
from shopcorpus.pipeline.opening import open_workspace
from shopcorpus.pipeline.verify import verify
from shopcorpus.schemas.catalog import Document
from shopcorpus.schemas.config import TrainConfig
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.corpus import Example, Version
from shopcorpus.schemas.evaluation import Decision
from shopcorpus.schemas.model import ModelRecord, Plan, Training
from shopcorpus.training.runs import claim
from shopcorpus.warehouse.bucket import client, leases
from shopcorpus.warehouse.bucket.files import connect
from shopcorpus.warehouse.bucket.moving import pull, push
from shopcorpus.warehouse.sql import query
from shopcorpus.warehouse.workspace import STORES, Workspace

WORDS = "My marmalade zeppelin arrived with a torn envelope"
PLAN = Plan(1, "sft", "v1", "base", "data", 1, TrainConfig())


def write(workspace, id_):
    with workspace.warehouse.transaction() as transaction:
        transaction.put(Document(id=id_, title="title", text="text"))


def ids(workspace):
    return sorted(row.id for row in workspace.warehouse.head().rows(Document))


def publish(workspace, id_):
    with workspace.warehouse.transaction() as transaction:
        transaction.replace(Example)
        transaction.put(Example(id=id_, origin="log", split="train", messages=()))
        counts = {"examples": {}, "problems": 0, "rejected": 0, "checks": ()}
        transaction.publish(Version(id=id_, created_at=datetime.now(UTC), seed=0, **counts))


def add_model(workspace, name, weights=b"weights", file="model.safetensors"):
    (folder := workspace.models.workbench / name / "model").mkdir(parents=True, exist_ok=True)
    (folder / file).write_bytes(weights)
    record = ModelRecord(
        format=1,
        name=name,
        created_at=datetime.now(UTC),
        version="v1",
        settings=TrainConfig(),
        training=Training(device="cpu", examples=1, tokens=1, seconds=1),
    )
    workspace.models.add(folder, record, ["row"])


def promotion(model):
    now = datetime.now(UTC)
    return Decision(
        number=1, created_at=now, outcome="promoted", model=model, incumbent=None, reasons=()
    )


def contents(root, *folders):
    paths = (path for folder in folders for path in (root / folder).rglob("*.*"))
    return {str(p.relative_to(root)): p.read_bytes() for p in paths if p.is_file()}


def stored(site):
    return {key: site.bucket.get(key) for key in site.bucket.objects() if "leases/" not in key}


def saying(files, words):
    def text(name, data):
        is_table = name.endswith(".parquet")
        return str(pq.read_table(io.BytesIO(data)).to_pylist() if is_table else data)

    return [name for name, data in files.items() if words in text(name, data)]


def add_chats(workspace):
    said = {"c-1": WORDS, "c-2": "Where is my tent?"}
    chats = (
        {"id": f"d{c}", "customer_id": c, "messages": [{"role": "user", "content": text}]}
        for c, text in said.items()
    )
    (path := workspace.inbox("logs") / "chats.jsonl").write_text("\n".join(map(json.dumps, chats)))
    ingest(workspace, "logs", [path])


@pytest.fixture
def short_leases(monkeypatch):
    monkeypatch.setattr(leases, "SECONDS", 1.5)


# Writers


def test_racing_writers_lose_no_commit_and_a_killed_one_blocks_nobody(site, first, monkeypatch):
    amounts = {"a": 20, "b": 20, "killed": 1000}
    script, options = Path(__file__).with_name("writer.py"), {"stdin": -1, "stdout": -1}
    env = os.environ | {"PYTHONPATH": str(script.parents[3])}
    with ExitStack() as stack:
        writers = {}
        for name, amount in amounts.items():
            command = [sys.executable, script, site.host(name).root, name, str(amount)]
            writers[name] = subprocess.Popen(command, text=True, env=env, **options)
            stack.enter_context(writers[name])
            stack.callback(writers[name].kill)
        assert [writer.stdout.readline() for writer in writers.values()] == ["ready\n"] * 3
        for writer in writers.values():
            print(file=writer.stdin, flush=True)
        told = [writers["killed"].stdout.readline().strip() for _ in range(5)]
        writers["killed"].kill()
        told += [id_ for writer in writers.values() for id_ in writer.stdout.read().split()]
        assert [writer.wait() for writer in writers.values()] == [0, 0, -9]
    found = ids(first)
    assert len(told) >= 45
    assert set(told) <= set(found)
    assert len(set(found)) == len(found) <= len(told) + 1  # It may die between commit and print.
    assert first.warehouse.log.numbers() == list(range(1, len(found) + 1))

    assert any("writing" in key for key in site.bucket.objects("leases"))
    monkeypatch.setattr(leases, "SECONDS", 1.5)
    collect(first)
    assert verify(first).ok
    assert ids(site.host()) == found


def test_a_commit_whose_answer_is_lost_is_made_once(site, first, gateway):
    other, lost = site.host(endpoint=gateway.endpoint), []

    def fault(request, forward):
        if request.command == "PUT" and "/commits/" in request.path and not lost:
            lost.append(forward()[0])
            write(first, "meanwhile")
            return 503, [], b""
        return None

    gateway.fault = fault
    write(other, "a")
    assert lost == [200]
    assert (ids(first), first.warehouse.log.numbers()) == (["a", "meanwhile"], [1, 2])


def test_gc_waits_for_a_live_writer_however_long_it_takes(site, first, short_leases):
    other = site.host()
    with first.warehouse.transaction() as transaction:
        transaction.put(Document(id="a", title="title", text="text"))
        transaction.flush()
        (collector := threading.Thread(target=collect, args=[other])).start()
        collector.join(3 * leases.SECONDS)
        assert collector.is_alive()
    collector.join()
    assert ids(other) == ["a"]


def test_a_writer_that_was_given_up_for_dead_stores_nothing(site, first, short_leases, monkeypatch):
    connect.cache_clear()  # As in another process.
    other = site.host()

    def stall():
        with ExitStack() as stack:
            with monkeypatch.context() as patch:
                patch.setattr(leases.Lease, "_keep", lambda _: None)
                transaction = stack.enter_context(first.warehouse.transaction())
            transaction.put(Document(id="a", title="title", text="text"))
            transaction.flush()
            assert collect(other).files == 1
            transaction.put(Document(id="b", title="title", text="text"))

    with pytest.raises(InputError, match="out of touch"):
        stall()
    assert (ids(other), site.bucket.objects("warehouse/data")) == ([], {})


@pytest.mark.parametrize("later", [[], ["b", "c"]], ids=["its number is next", "it is free again"])
def test_a_commit_that_arrives_after_gc_went_ahead_does_no_harm_and_is_not_called_done(
    site, first, gateway, short_leases, later
):
    cut_off, is_cut = site.host(endpoint=gateway.endpoint), threading.Event()

    def fault(request, forward):
        if is_cut.is_set():
            return 400, [], b""
        if request.command == "PUT" and "/commits/" in request.path:
            is_cut.set()
            collect(first)
            for id_ in later:
                write(first, id_)
                collect(first)
            is_cut.clear()
        return None

    gateway.fault = fault
    with pytest.raises(InputError, match="out of touch"):
        write(cut_off, "a")
    assert verify(first).ok
    assert ids(first) == later


def test_gc_spares_what_another_host_reads_and_then_frees_every_cache(site, first):
    for id_ in ("a1", "b2"):
        publish(first, id_)
    other = site.host()
    snapshot = other.warehouse.at(other.warehouse.version("a1"))
    assert collect(first).kept["a1"] == ("being read",)
    assert [row.id for row in pickle.loads(pickle.dumps(snapshot)).rows(Example)] == ["a1"]
    del snapshot
    assert collect(first).removed == ("a1",)
    assert len(site.bucket.objects("warehouse/data")) == 1
    assert saying(contents(other.root, "cache"), "'a1'")
    assert not saying(contents(site.host().root, "cache"), "'a1'")


def test_verify_checks_the_bucket_and_not_the_cache(site, first):
    publish(first, "a1")
    for folder in ("data", "versions"):
        (key,) = site.bucket.objects(f"warehouse/{folder}")
        sound = (copy := first.root / "cache" / "bucket" / key).read_bytes()
        site.bucket.put(key, sound[::-1])
        assert [damage.file for damage in verify(first).damaged] == [key]
        site.bucket.put(key, sound)
        copy.write_bytes(sound[::-1])
        assert verify(first).ok
    assert query(first.warehouse.head(), "FROM examples").num_rows == 1


# Models, evaluations and promotions


def test_weights_travel_in_pieces_and_only_when_they_are_needed(site, first, monkeypatch):
    monkeypatch.setattr(client, "_PIECE", 5 * 2**20)
    add_model(first, "modèle-1", weights := Random(0).randbytes(11 * 2**20))
    models = (other := site.host()).models
    assert [record.name for record in models.trained_on(["row"])] == ["modèle-1"]
    assert not list(other.root.rglob("*.safetensors"))
    assert Path(folder := models.locate("modèle-1"), "model.safetensors").read_bytes() == weights
    assert models.name_of(folder) == "modèle-1"
    assert models.locate("org/model") == "org/model"
    with pytest.raises(InputError, match="Choose another"):
        add_model(other, "modèle-1")


def test_a_model_whose_upload_breaks_off_is_absent_and_its_name_stays_free(site, first, gateway):
    other = site.host(endpoint=gateway.endpoint)
    gateway.fault = lambda request, _: request.path.endswith("seen.txt") and (400, [], b"")
    with pytest.raises(InputError, match="Cannot use"):
        add_model(other, "sft-1", file="half.bin")
    assert list(site.bucket.objects("models")) == ["models/sft-1/half.bin"]
    assert (other.models.workbench / "sft-1" / "model" / "half.bin").exists()
    assert (first.models.records(), first.models.locate("sft-1")) == ([], "sft-1")
    add_model(first, "sft-1")
    assert not Path(site.host().models.locate("sft-1"), "half.bin").exists()


def test_two_hosts_never_train_under_one_name(site, first, short_leases):
    other = site.host()
    with claim(first.models, PLAN, None) as ours:
        assert other.models.pending() == {"sft-1": "v1"}
        with claim(other.models, PLAN, None) as theirs:
            assert (ours.name, theirs.name) == ("sft-1", "sft-2")
        with pytest.raises(InputError, match="Another process"), claim(other.models, PLAN, "sft-1"):
            pass
    assert other.models.pending() == {}


def test_of_two_decisions_with_one_number_the_second_is_void(site, first):
    first.promotions.add(promotion("one"))
    with pytest.raises(CheckError, match="void"):
        site.host().promotions.add(promotion("two"))
    assert site.host().promotions.promoted() == "one"


def test_an_empty_folder_builds_and_evaluates_by_the_first_ones_rules(site, tmp_path):
    (root := tmp_path / "local").mkdir()
    (root / "shopcorpus.toml").write_text(
        '[knowledge]\nembedding_model = ""\n'
        '[build]\nproblems = 30\nenvironments = ["order_tracking"]\n[eval]\nproblems = 2\n'
    )
    ingest(local := set_up(root), "catalog", [SHOP / "catalog"])
    with (root / "checks.toml").open("a") as file:
        file.write("# A version's id covers this file.\n")
    first = site.move(Workspace.open(shutil.copytree(root, tmp_path / "first")))
    (tmp_path / "other").mkdir()
    shutil.copy(root / "shopcorpus.toml", tmp_path / "other")
    build(other := site.host())
    build(local)
    assert first.warehouse.version().id == local.warehouse.version().id
    result = evaluate(other, "solver", "latest", other.config.eval)
    assert first.evaluations.records() == [result]
    episodes = list(first.evaluations.episodes(result.id))
    assert len(episodes) == result.problems > 0

    first.evaluations.erase([], lambda line: episodes[0].problem.id.encode() in line)
    assert not list(site.host().root.rglob("episodes.jsonl"))
    assert list(other.evaluations.episodes(result.id)) == episodes[1:]


# The owner's files


def test_an_edit_reaches_every_host_and_two_at_once_lose_neither(site, first):
    (ours := first.root / "rules.toml").write_text("one")
    open_workspace(first.root)
    theirs = site.host().root / "rules.toml"
    assert theirs.read_text() == "one"
    theirs.write_text("two")
    site.host()
    open_workspace(first.root)
    assert ours.read_text() == "two"

    ours.write_text("ours")
    theirs.write_text("theirs")
    open_workspace(first.root)
    with pytest.raises(InputError, match="both been changed"):
        site.host()
    assert (ours.read_text(), theirs.read_text()) == ("ours", "theirs")
    theirs.unlink()
    site.host()
    assert theirs.read_text() == "ours"


def test_an_edit_that_is_saved_while_another_hosts_is_fetched_stays(site, first, gateway):
    (first.root / "rules.toml").write_text("one")
    open_workspace(first.root)
    ours = site.host(endpoint=gateway.endpoint).root / "rules.toml"
    (first.root / "rules.toml").write_text("theirs")
    open_workspace(first.root)

    def save(request, _):
        if request.path.endswith("rules.toml"):
            ours.write_text("ours")

    gateway.fault = save
    with pytest.raises(InputError, match="both been changed"):
        site.host(endpoint=gateway.endpoint)
    assert ours.read_text() == "ours"


def test_only_files_that_the_settings_name_inside_the_workspace_are_sent(site, workspace):
    (workspace.root / "own").mkdir()
    for name in ("own/tools.py", "own/notes.txt", "../outside.py", "secret.key"):
        (workspace.root / name).write_text("")
    settings = '[tools]\nfiles = ["./own/tools.py", "../outside.py"]\n'
    settings += '[cluster]\nfiles = ["secret.key", "shopcorpus.toml"]\n'
    (workspace.root / "shopcorpus.toml").write_text(settings)
    site.move(workspace)
    assert sorted(stored(site)) == ["bucket.json", "files/own/tools.py"]


# Erasure


def test_an_erasure_clears_the_bucket_and_other_hosts_at_their_next_command(site, first):
    add_chats(first)
    other = site.host()
    owners = {d.messages[0].content: d.customer_id for d in other.warehouse.head().rows(Dialogue)}
    with closing(ReplyCache(other.root / CACHE_FILE)) as cache:
        for text, owner in owners.items():
            cache.put(owner.encode(), [owner], text.encode())
    (killed := other.root / "cache/bucket/.drafts/left").mkdir()
    (killed / "half.draft").write_text(WORDS)
    assert saying(stored(site), WORDS)
    assert len(saying(contents(other.root, "."), WORDS)) == 3

    assert erase(first, "c-1").status == "erased"
    assert not saying(stored(site) | contents(first.root, "."), WORDS)
    assert not saying(contents(site.host().root, "."), WORDS)
    assert reply_customers(other) == {owners["Where is my tent?"]}
    assert other.warehouse.head().count(Dialogue) == 1
    assert verify(other).ok


@pytest.fixture
def behind(site, first):
    """A host with a reply to a customer who has been erased since its last command."""
    add_chats(first)
    other = site.host()
    (theirs,) = (d for d in other.warehouse.head().rows(Dialogue) if d.messages[0].content == WORDS)
    with closing(ReplyCache(other.root / CACHE_FILE)) as cache:
        cache.put(b"request", [theirs.customer_id], WORDS.encode())
    erase(first, "c-1")
    return other


def test_a_host_with_a_wrong_key_does_not_take_an_erasure_for_done(site, behind, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("SHOPCORPUS_KEY", "another")
        with pytest.raises(InputError, match="another key"):
            site.host()
    assert not reply_customers(site.host())


def test_a_host_that_leaves_the_bucket_follows_its_erasures_first(behind, shopcorpus):
    shopcorpus(behind.root, "storage", "pull")
    assert not saying(contents(behind.root, "."), WORDS)


def test_erasing_again_on_another_host_clears_what_only_that_host_has(site, first):
    add_chats(first)
    other, now = site.host(), datetime.now(UTC)
    Memories(other.root / "memory", other.key).update("c-1", [Fact("taste", "x", WORDS, now)], now)
    shutil.copytree(first.root / "inbox", other.root / "inbox")
    erase(first, "c-1")
    assert len(saying(contents(site.host().root, "."), WORDS)) == 2
    assert erase(other, "c-1").status == "erased"
    assert not saying(contents(other.root, "."), WORDS)


def test_an_interrupted_erasure_is_finished_only_where_it_was_begun(site, first, monkeypatch):
    add_chats(first)
    with monkeypatch.context() as patch:
        patch.setattr(sys.modules[erase.__module__], "sweep", lambda *_, **__: sys.exit())
        with pytest.raises(SystemExit):
            erase(first, "c-1")
    with pytest.raises(InputError, match="begun on another host"):
        erase(site.host(), "c-1")
    assert erase(first, "c-1").status == "erased"
    assert not saying(stored(site), WORDS)


# Moving


@pytest.fixture
def filled(workspace):
    write(workspace, "a")
    publish(workspace, "a1")
    add_model(workspace, "sft-1")
    add_model(workspace, "empty", b"")
    workspace.promotions.add(promotion("sft-1"))
    return workspace


def test_a_workspace_moves_there_and_back_with_nothing_lost(site, filled, shopcorpus):
    root, before = filled.root, contents(filled.root, *STORES)
    with pytest.raises(InputError, match="storage push"):
        Workspace.open(site.point(root).root)
    assert shopcorpus(root, "storage", "push", "--json").json["files"] == len(before)
    assert contents(root, *STORES) == {}
    assert before.items() <= stored(site).items()
    assert push(site.point(root)).files == 0

    with pytest.raises(InputError, match="storage pull"):
        Workspace.open(site.point(root, url="").root)
    write(site.host(), "b")
    assert "Empty storage.url" in shopcorpus(site.point(root).root, "storage", "pull").stdout
    back = Workspace.open(site.point(root, url="").root)
    assert before.items() <= contents(root, *STORES).items()
    assert ids(back) == ["a", "b"]
    assert verify(back).ok


@pytest.mark.parametrize("then", [push, pull])
def test_an_interrupted_move_is_finished_or_taken_back(site, filled, gateway, then):
    before = contents(filled.root, *STORES)
    gateway.fault = lambda request, _: "/models/sft-1/" in request.path and (400, [], b"")
    with pytest.raises(InputError, match="Cannot use"):
        push(site.point(filled.root, endpoint=gateway.endpoint))
    assert contents(filled.root, *STORES) == before
    with pytest.raises(InputError, match="being moved"):
        site.host()
    then(site.point(filled.root))
    if then is push:
        pull(filled := site.host())
    assert contents(filled.root, *STORES) == before


def test_a_linked_model_is_moved_and_its_own_folder_left_alone(site, filled, tmp_path):
    (link := filled.root / "models" / "sft-1").rename(tmp_path / "big-disk")
    link.symlink_to(tmp_path / "big-disk")
    folder = site.move(filled).models.locate("sft-1")
    assert contents(Path(folder), ".") == contents(tmp_path / "big-disk", ".") != {}


def test_a_push_deletes_nothing_that_it_did_not_send(site, filled):
    (own := filled.root / "models" / "sft-1" / ".gitattributes").write_text("the owner's")
    site.move(filled)
    assert own.read_text() == "the owner's"
    assert not (filled.root / "models" / "empty").exists()


def test_the_objects_that_stand_for_folders_are_passed_over(site, filled, gateway):
    """Amazon's console makes one for a new folder, and some tools for each folder they copy."""
    top, before = site.bucket.url.rpartition("/")[2], contents(filled.root, *STORES)

    def with_folders(request, forward):
        query = parse_qs(urlsplit(request.path).query)
        if "list-type" not in query:
            return None
        status, _, page = forward()
        (prefix,), text = query["prefix"], page.decode()
        keys = re.findall(r"<Key>(.*?)</Key>", text)
        folders = {key[: slash.end()] for key in keys for slash in re.finditer("/", key)}
        marks = "".join(
            f"<Contents><Key>{folder}</Key><LastModified>2020-01-01T00:00:00.000Z</LastModified>"
            '<ETag>"0"</ETag><Size>0</Size></Contents>'
            for folder in {f"{top}/", *folders, *[prefix] * ("<CommonPrefixes>" in text)}
            if folder.startswith(prefix)
        )
        start = re.search("<Contents>|</ListBucketResult>", text).start()
        return status, [], (text[:start] + marks + text[start:]).encode()

    gateway.fault = with_folders
    push(site.point(filled.root, endpoint=gateway.endpoint))
    pull(other := site.host(endpoint=gateway.endpoint))
    assert contents(other.root, *STORES) == before
    collect(first := open_workspace(filled.root))
    assert ids(first) == ["a"]


def test_two_workspaces_are_never_mixed(site, first, tmp_path, monkeypatch):
    add_chats(first)
    before, url = stored(site), site.bucket.url
    write(second := Workspace.create(tmp_path / "second"), "theirs")
    for move in (push, pull):
        with pytest.raises(InputError, match=r"not empty|data of its own"):
            move(site.point(second.root))
    push(site.point(second.root, url=f"{url}-2"))
    with pytest.raises(InputError, match="another workspace"):
        site.host("second")
    with pytest.raises(InputError, match="storage pull"):
        push(site.point(second.root, url=f"{url}-3"))
    monkeypatch.setenv("SHOPCORPUS_KEY", "another")
    with pytest.raises(InputError, match="another key"):
        site.host()
    assert stored(site) == before


# Mistakes


def test_a_server_that_ignores_conditions_is_refused(site, first, gateway, tmp_path):
    for header in ("If-None-Match", "If-Match"):
        gateway.fault = lambda r, _, h=header: h in r.headers and (200, [("ETag", '"1"')], b"")
        with pytest.raises(InputError, match="conditional writes"):
            site.host(endpoint=gateway.endpoint)
    with pytest.raises(InputError, match="conditional writes"):
        push(site.point(tmp_path / "new", url="s3://shop/new", endpoint=gateway.endpoint))
    assert list(stored(site)) == ["bucket.json"]


def test_a_wrong_place_is_named(site):
    with pytest.raises(InputError, match="holds no workspace"):
        site.host()
    with pytest.raises(InputError, match="bucket does not exist"):
        site.host(url="s3://absent")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="does not answer"):
            site.host(endpoint=f"http://127.0.0.1:{deaf.getsockname()[1]}")


def test_a_wrong_clock_is_not_blamed_on_the_key(site, gateway):
    gateway.fault = lambda *_: (403, [], b"<Error><Code>RequestTimeTooSkewed</Code></Error>")
    with pytest.raises(InputError, match="clock"):
        site.host(endpoint=gateway.endpoint)


def test_the_environment_never_silently_overrules_the_endpoint(site, first, gateway, monkeypatch):
    gateway.fault = lambda *_: (400, [], b"")
    monkeypatch.setenv("AWS_ENDPOINT_URL", gateway.endpoint)
    connect.cache_clear()
    assert ids(site.host()) == []
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", gateway.endpoint)
    connect.cache_clear()
    with pytest.raises(InputError, match="differ"):
        site.host()


@pytest.mark.parametrize("variable", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_a_wrong_key_is_named_and_without_one_no_client_is_made(site, monkeypatch, variable):
    monkeypatch.setenv(variable, "wrong")
    with pytest.raises(InputError, match="refuses the key"):
        site.host()
    connect.cache_clear()
    monkeypatch.setattr(client, "S3Store", None)
    monkeypatch.setenv(variable, "")
    with pytest.raises(InputError, match="needs a key"):
        site.host()


@pytest.mark.parametrize(
    "setting",
    [
        'url = "shop"',
        'url = "s3://key:hidden@shop"',
        'url = "s3://shop/../up"',
        'endpoint = "http://key:hidden@127.0.0.1"',
        'secret_access_key = "hidden"',
    ],
)
def test_the_settings_hold_no_secret(tmp_path, setting):
    (tmp_path / "shopcorpus.toml").write_text(f"[storage]\n{setting}")
    with pytest.raises(InputError, match="storage") as error:
        Workspace.unattached(tmp_path)
    assert "hidden" not in str(error.value)


def test_without_the_extra_only_a_bucket_is_refused(workspace):
    script = (
        "import sys; sys.modules['obstore'] = None; from shopcorpus.cli import main; "
        "sys.argv[1:1] = ['-C']; main()"
    )
    command = [sys.executable, "-c", script, workspace.root, "versions"]
    options = {"capture_output": True, "text": True, "cwd": Path(__file__).parents[3]}
    assert subprocess.run(command, **options).returncode == 0
    settings = '[storage]\nurl = "s3://shop"\nendpoint = "http://127.0.0.1:1"'
    (workspace.root / "shopcorpus.toml").write_text(settings)
    assert "shopcorpus[s3]" in subprocess.run(command, **options).stderr
