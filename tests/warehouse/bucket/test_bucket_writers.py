import os
import pickle
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from shopcorpus.errors import InputError
from shopcorpus.schemas.catalog import Document
from shopcorpus.schemas.corpus import Example
from shopcorpus.versions.gc import collect
from shopcorpus.versions.verify import verify
from shopcorpus.warehouse.bucket import leases
from shopcorpus.warehouse.bucket.files import connect
from shopcorpus.warehouse.sql import query
from tests.warehouse.bucket.hosts import contents, ids, publish, saying, write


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
