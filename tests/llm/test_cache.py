import asyncio
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest
from msgspec.structs import replace

from shopcorpus.agent.engines import CACHE_FILE, erase_replies, open_engine
from shopcorpus.errors import InputError
from shopcorpus.llm.cache import ReplyCache
from shopcorpus.llm.request import Request
from shopcorpus.schemas.conversation import Message

RUN = """
import sys
from pathlib import Path
from shopcorpus.llm.request import Request
from shopcorpus.agent.engines import open_engine
from shopcorpus.schemas.conversation import Message
from shopcorpus.warehouse.workspace import Workspace
with open_engine(Workspace.open(Path(sys.argv[1])), "m") as engine:
    engine.complete([Request((Message("user", str(row)),)) for row in range(50)])
"""


def test_a_killed_run_resends_nothing_that_had_finished(endpoint, connect, workspace, ask):
    stuck = threading.Event()

    def answer(text, request):
        if sum(int(row) >= 30 for row in endpoint.asked) == 4:
            stuck.set()
        return asyncio.sleep(60) if int(text) >= 30 else None

    endpoint.answer = answer
    engine = connect("concurrency = 4")  # It has the cache open while the other process writes.
    with subprocess.Popen([sys.executable, "-c", RUN, workspace.root]) as run:
        stuck.wait(120)
        run.kill()
    endpoint.answer = lambda text, request: None
    replies = engine.complete(ask(*map(str, range(50))))
    assert [reply.cached for reply in replies] == [True] * 30 + [False] * 20


def test_any_change_to_a_request_or_its_model_is_asked_anew(endpoint, serve, connect, workspace):
    base = Request((Message("user", "hi"),))
    changes = {
        "messages": (Message("user", "hi "),),
        "tools": [{"type": "function"}],
        "max_tokens": 9,
        "temperature": 0.5,
        "n": 2,
        "seed": 1,
        "schema": {},
        "logprobs": True,
        "marker": "good",
        "customers": ("c",),
        "verbatim": True,
    }
    assert changes.keys() == set(Request.__struct_fields__)
    connect().complete([base, *(replace(base, **{name: new}) for name, new in changes.items())])
    assert len(endpoint.bodies) == 1 + len(changes)
    for settings in ('model = "other"', 'revision = "2"', "body = { top_p = 0.5 }", 'api = "vllm"'):
        assert not connect(settings).complete([base])[0].cached
    with open_engine(workspace, serve().url) as namesake:
        assert not namesake.complete([base])[0].cached
    assert connect("timeout = 99\nconcurrency = 2").complete([base])[0].cached


def test_served_weights_are_known_by_their_bytes(
    endpoint, serve, connect, workspace, tmp_path, ask
):
    (folder := tmp_path / "tuned").mkdir()
    (folder / "config.json").write_text("{}")
    (folder / "model.safetensors").write_bytes(b"old")
    endpoint.cards = [{"id": "m", "owned_by": "vllm", "root": str(folder)}]
    first = connect()
    first.complete(ask("hi"))
    assert first.folder == folder
    moved = serve()
    moved.cards = [endpoint.cards[0] | {"root": str(shutil.copytree(folder, tmp_path / "b/tuned"))}]
    with open_engine(workspace, moved.url) as engine:
        assert engine.complete(ask("hi"))[0].cached
    (folder / "model.safetensors").write_bytes(b"new")
    for started in (time.time() - 100, time.time() + 100):  # Before and after its restart.
        endpoint.metrics = f"process_start_time_seconds {started:.11e}\n"
        assert not connect().complete(ask("hi"))[0].cached


def test_without_the_cache_everything_is_asked(endpoint, connect, ask):
    connect().complete(ask("hi"))
    connect(cache=False).complete(ask("hi"))
    assert endpoint.asked == ["hi", "hi"]


def test_a_request_that_makes_no_sense_fails_alone_and_unsent(endpoint, connect, ask):
    bad = [Request(()), *ask("a", n=0), *ask("\ud800"), *ask("a", schema={"type": "nonsense"})]
    replies = connect().complete([*bad, *ask("fine")])
    assert [bool(reply.error) for reply in replies] == [True] * 4 + [False]
    assert endpoint.asked == ["fine"]


def test_erasing_takes_a_customers_bytes_off_the_disk(connect, workspace, ask):
    def on_disk():
        return b"".join(path.read_bytes() for path in (workspace.root / "cache").iterdir())

    engine = connect()
    theirs = ask(*(f"private {i} " * i * 20 for i in range(1, 40)), customers=("kay", "lee-77"))
    others = ask(*map(str, range(40)), customers=("lee-7",))
    engine.complete([request for pair in zip(theirs, others, strict=False) for request in pair])
    assert b"private" in on_disk()
    assert erase_replies(workspace, "lee-77") == len(theirs)
    assert b"private" not in on_disk()
    assert b"lee-77" not in on_disk()
    assert all(reply.cached for reply in engine.complete(others[:39]))


def test_of_two_replies_that_race_the_first_stands(tmp_path):
    with closing(ReplyCache(tmp_path / "c")) as one, closing(ReplyCache(tmp_path / "c")) as other:
        assert one.put(b"key", (), b"first") == other.put(b"key", (), b"second") == b"first"


def test_a_newer_or_damaged_cache_is_refused_and_kept(connect, workspace):
    path = workspace.root / CACHE_FILE
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer release"):
        connect()
    path.write_bytes(b"rubbish" * 1000)
    with pytest.raises(InputError, match=r"replies\.sqlite is damaged"):
        connect()
    assert path.read_bytes() == b"rubbish" * 1000
