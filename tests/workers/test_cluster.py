import json
import operator
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pytest

from shopcorpus.build.stage import build
from shopcorpus.cycle.demo import SHOP
from shopcorpus.errors import InputError
from shopcorpus.ingest.stage import ingest
from shopcorpus.schemas.catalog import Product
from shopcorpus.schemas.config import load_config
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.corpus import Example
from shopcorpus.schemas.orders import Customer
from shopcorpus.schemas.row import Reject
from shopcorpus.synthetic.arena import Arena
from shopcorpus.warehouse.tables import INGESTED
from shopcorpus.warehouse.workspace import Workspace
from shopcorpus.workers import Needs, Workers, open_workers

distributed = pytest.importorskip("distributed")

ROOT = Path(__file__).parents[2]
EMAIL = "ottoline.brandywine@postbox.org"
OWN_TOOL = '''
from pathlib import Path
from shopcorpus.api import State, tool

HOURS = (Path(__file__).parent / "data" / "hours.txt").read_text()

@tool("read")
def opening_hours(state: State) -> str:
    """When the shop is open."""
    return HOURS
'''
FLOW = """
import sys
from pathlib import Path
from shopcorpus.flows import configure_prefect

configure_prefect(root := Path(sys.argv[1]))
import time
from prefect import flow, get_client
from shopcorpus.cycle.stages import Cycle
from shopcorpus.tasks.stages import run_now

@flow(persist_result=False)
def take():
    run_now(root, "ingest", Cycle())
    # The server stores task runs in the background, and stops with this process.
    while sum(r.state.is_final() for r in get_client(sync_client=True).read_task_runs()) < 2:
        time.sleep(0.5)

take()
"""


def on_loopback(scratch, workers, **options):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        local_directory=scratch,
        memory_limit=0,
        **options,
    )


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("dask")


@pytest.fixture(scope="module")
def cluster(scratch):
    """Its workers have no model, no way to download one, and the wrong key."""
    empty = str(scratch / "hub")
    env = {"HF_HOME": empty, "HF_HUB_CACHE": empty, "HF_HUB_OFFLINE": "1", "SHOPCORPUS_KEY": "no"}
    env["PREFECT_HOME"] = str(scratch / "prefect")
    with patch.dict(os.environ), on_loopback(scratch, 2, env=env) as started:
        yield started


@pytest.fixture(scope="module")
def client(cluster):
    with distributed.Client(cluster, set_as_default=False) as connected:
        yield connected


@pytest.fixture
def chats(tmp_path):
    """The demo's logs, with a bad line, a dialogue that grows, and an id that is used again."""

    def chat(id_, *texts):
        messages = [{"role": "user", "content": text} for text in texts]
        return json.dumps({"id": id_, "messages": messages})

    folder = shutil.copytree(SHOP / "logs", tmp_path / "chats")
    hello = f"My name is Ottoline Brandywine, {EMAIL}"
    lines = [chat("a", hello), f'{{"broken": "{EMAIL}', chat("a", hello, "Hello?"), chat("a", "Eh")]
    (folder / "more.jsonl").write_text("\n".join(lines))
    return folder


def using(cluster, workspace, **settings):
    return workspace.overridden("cluster", scheduler=cluster.scheduler_address, **settings)


def configure(workspace, scheduler):
    settings = f'[build]\nworkers = 1\n[cluster]\nscheduler = "{scheduler}"\n'
    (workspace.root / "shopcorpus.toml").write_text(settings)


def until(condition):
    deadline = time.monotonic() + 180
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def bare(workspace):
    """Workers whose state is `slice(workspace, snapshot)`: they cannot import this file."""
    return open_workers(workspace, workspace.warehouse.head(), slice, partial(Needs, ()))


def ingested(workspace, chats):
    exports = {"catalog": SHOP / "catalog", "orders": chats.with_name("orders.csv"), "logs": chats}
    exports["orders"].write_text(
        f"order_id,customer_id,email,title,quantity,price\n1,otto77,{EMAIL},Tent,1,9.00\n"
    )
    reports = [ingest(workspace, kind, [path]) for kind, path in exports.items()]
    head = workspace.warehouse.head()
    return reports, {record: list(head.rows(record)) for record in INGESTED}


def test_ingest_stores_the_rows_that_one_process_does(cluster, chats, tmp_path, monkeypatch):
    monkeypatch.setattr("shopcorpus.ingest.stage._BATCH_ROWS", 20)
    used, spread = [], Workers.map
    monkeypatch.setattr(Workers, "map", lambda w, *a: used.append(type(w)) or spread(w, *a))
    alone, pooled, remote = (Workspace.create(tmp_path / name) for name in "abc")
    _, rows = expected = ingested(alone.overridden("build", workers=1), chats)
    assert (len(rows[Dialogue]), len(rows[Customer])) == (261, 1)
    assert len(rows[Reject]) >= 2
    assert not used
    assert ingested(pooled.overridden("build", workers=2), chats) == expected
    assert len(used) == 1, "a few orders must not wait for a pool to start"
    assert ingested(using(cluster, remote), chats) == expected
    assert used[1] == used[2] != used[0]


def test_workers_that_cannot_see_the_workspace_give_the_same_version(
    cluster, copy, tmp_path, monkeypatch
):
    (copy.root / "data").mkdir()
    (copy.root / "data" / "hours.txt").write_text("9 to 5")
    (copy.root / "hours.py").write_text(OWN_TOOL)
    (outside := tmp_path / "outside").mkdir()
    logged = [e for e in copy.warehouse.head().rows(Example) if e.origin == "log"]
    leaked = next(e for e in logged if e.split == "train")
    asked = " ".join(m.content for m in leaked.messages if m.role == "user")
    (outside / "exam.jsonl").write_text(json.dumps({"question": asked}))
    shop = copy.overridden("tools", files=("hours.py",)).overridden("build", problems=20)
    shop = shop.overridden("gate", evaluation_files=(str(outside / "exam.jsonl"),))
    expected = build(shop)
    assert not copy.warehouse.head().has(Example, leaked.id)
    spread, results = Workers.map, []

    def out_of_sight(workers, work, shards):
        shards = list(shards)
        moved = {path: path.rename(path.with_suffix(".away")) for path in (copy.root, outside)}
        try:
            results.append(list(spread(workers, work, shards)))
        finally:
            for path, away in moved.items():
                away.rename(path)
        return results[-1]

    monkeypatch.setattr(Workers, "map", out_of_sight)
    assert build(using(cluster, shop, files=("data",))).id == expected.id
    assert len(results) == 2
    assert all(results)


def test_killing_a_worker_during_a_build_loses_and_duplicates_nothing(
    cluster, client, copy, monkeypatch
):
    monkeypatch.setattr("shopcorpus.build.making._PROBLEMS_IN_A_SHARD", 10)
    victim, pid = next(iter(client.run(os.getpid).items()))
    spread, held = Workers.map, []

    def killing(workers, work, shards):
        for number, result in enumerate(spread(workers, work, shards)):
            if number >= 2 and not held:
                os.kill(pid, signal.SIGSTOP)  # So that it cannot finish while we look.
                held.extend(client.processing()[victim])
                os.kill(pid, signal.SIGKILL if held else signal.SIGCONT)
            yield result

    monkeypatch.setattr(Workers, "map", killing)
    before = copy.warehouse.version()
    version = build(using(cluster, copy).overridden("build", problems=200))
    moves = [move for key in held for move in cluster.scheduler.story(key)]
    lost = {m.key for m in moves if (m.start, m.finish) == ("processing", "released")}
    assert lost
    assert lost <= {move.key for move in moves if move.finish == "memory"}
    assert (version.id, version.examples) == (before.id, before.examples)
    assert (version.problems, version.pairs) == (before.problems, before.pairs)
    assert version.rejected == before.rejected
    client.wait_for_workers(2, timeout=180)


def test_nothing_of_an_interrupted_ingest_stays_on_the_cluster(
    cluster, client, workspace, chats, monkeypatch
):
    def traces(dask_worker):
        from shopcorpus.privacy.memo import _MEMOS

        jobs = [name for name in dask_worker.plugins if name.startswith("shopcorpus")]
        return [
            *jobs,
            *Path(dask_worker.local_directory).glob("shopcorpus*"),
            *(str(key) for memo in list(_MEMOS.values()) for key in list(memo)),
        ]

    def interrupt(*_):
        assert "brandywine" in str(client.run(traces))
        raise KeyboardInterrupt

    monkeypatch.setattr("shopcorpus.ingest.merging.Merger.put", interrupt)
    with pytest.raises(KeyboardInterrupt):
        ingest(using(cluster, workspace), "logs", [chats / "more.jsonl"])
    until(lambda: not any(client.run(traces).values()))
    scheduler = cluster.scheduler
    assert not [n for n in (*scheduler.plugins, *scheduler.worker_plugins) if "shopcorpus" in n]
    assert not scheduler.tasks
    assert not workspace.warehouse.head().manifest.tables


def test_two_workspaces_share_workers_and_neither_sends_its_addresses(cluster, workspace):
    ours, theirs = (using(cluster, workspace.overridden("shop", name=name)) for name in "AB")
    with bare(ours) as first, bare(theirs) as second:
        answers = [workers.map(getattr, ["start"] * 6) for workers in (first, second)]
        seen = [(a.config, b.config) for a, b in zip(*answers, strict=True)]
    assert {(a.shop.name, b.shop.name) for a, b in seen} == {("A", "B")}
    assert not seen[0][0].cluster.scheduler


def test_a_failed_shard_is_quoted_to_the_parent_and_in_no_log(cluster, client, workspace):
    with bare(using(cluster, workspace)) as workers, pytest.raises(RuntimeError, match=EMAIL):
        list(workers.map(getattr, [EMAIL]))
    logs = str([client.get_worker_logs(), client.get_scheduler_logs()])
    assert "ShardError" in logs
    assert EMAIL not in logs


def test_every_shard_of_a_worker_that_cannot_start_gives_the_first_cause(cluster, workspace):
    ingest(workspace, "catalog", [SHOP / "catalog"])
    shop = using(cluster, workspace.overridden("tools", files=("absent.py",)))
    with open_workers(shop, shop.warehouse.head(), Arena, partial(Needs, (Product,))) as workers:
        for _ in range(3):  # More than there are workers.
            with pytest.raises(InputError, match=r"absent\.py is not a file"):
                list(workers.map(operator.is_, [1]))


@pytest.mark.parametrize("checked_by", ["require_release", "Job"], ids=["early", "joins later"])
def test_a_worker_of_another_release_is_refused(cluster, workspace, monkeypatch, checked_by):
    from shopcorpus.workers.job import Job, require_release

    def older_check(worker, theirs, _):
        require_release(worker, theirs, "0")

    def older_job(*arguments):
        job = Job(*arguments)
        job._release = "0"
        return job

    older = {"require_release": older_check, "Job": older_job}[checked_by]
    monkeypatch.setattr(f"shopcorpus.workers.cluster.{checked_by}", older)
    with (
        pytest.raises(InputError, match=r"has shopcorpus .* this machine has 0\."),
        bare(using(cluster, workspace)) as workers,
    ):
        list(workers.map(operator.is_, [1]))


def test_in_a_flow_shards_are_task_runs_and_prefect_stores_none_of_their_text(
    cluster, workspace, chats
):
    configure(workspace, cluster.scheduler_address)
    shutil.copy(chats / "more.jsonl", workspace.inbox("logs"))
    command = [sys.executable, "-c", FLOW, workspace.root]
    env = os.environ | {"PREFECT_RESULTS_PERSIST_BY_DEFAULT": "true"}
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    assert workspace.warehouse.head().count(Dialogue) == 1
    with closing(sqlite3.connect(workspace.root / ".prefect" / "prefect.db")) as database:
        runs = database.execute("SELECT name, state_type FROM task_run").fetchall()
    states = {name.partition("-")[0]: state for name, state in runs}
    assert states == {"ingest": "COMPLETED", "shard": "COMPLETED"}
    files = [path for path in (workspace.root / ".prefect").rglob("*") if path.is_file()]
    assert not [path for path in files if path.parent.name == "storage"]
    stored = b"".join(path.read_bytes() for path in files) + done.stderr.encode()
    assert b"brandywine" not in stored.lower()
    assert workspace.key not in stored


def test_a_command_starts_its_own_cluster_without_prefect(workspace, chats, tmp_path, shopcorpus):
    configure(workspace, "local")
    (temporary := tmp_path / "temporary").mkdir()
    env = os.environ | {"TMPDIR": str(temporary), "PYTHONPROFILEIMPORTTIME": "1"}
    done = shopcorpus(workspace.root, "ingest", "logs", chats / "more.jsonl", "--json", env=env)
    assert (done.json["accepted"], done.json["rejected"]) == (2, 2)
    imported = {line.split()[-1] for line in done.stderr.splitlines() if line.startswith("import")}
    assert "distributed" in imported
    assert "prefect" not in imported
    assert not list(temporary.iterdir())


def test_an_unreachable_scheduler_is_named(workspace, chats):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        astray = workspace.overridden("cluster", scheduler=address, wait_seconds=1)
        with pytest.raises(InputError, match=f"Cannot reach a Dask scheduler at {address}"):
            ingest(astray, "logs", [chats])


def test_missing_certificates_end_the_command_cleanly(cluster, workspace, chats, shopcorpus):
    configure(workspace, cluster.scheduler_address.replace("tcp", "tls"))
    done = shopcorpus(workspace.root, "ingest", "logs", chats, status=2)
    assert "distributed.comm.tls" in done.stderr


def test_a_cluster_with_no_worker_is_given_up(workspace, chats, tmp_path):
    with on_loopback(tmp_path, 0) as empty, pytest.raises(InputError, match="has no worker"):
        ingest(using(empty, workspace, wait_seconds=3), "logs", [chats])


def test_losing_the_scheduler_ends_the_work(workspace, tmp_path):
    with (
        on_loopback(tmp_path, 0) as empty,
        bare(using(empty, workspace, wait_seconds=3)) as workers,
    ):
        result = workers.submit(b"")
        empty.close()
        with pytest.raises(InputError, match="Lost the connection"):
            result()


def test_without_the_extra_the_setting_says_what_to_install(workspace, monkeypatch):
    monkeypatch.setitem(sys.modules, "prefect_dask", None)
    with pytest.raises(InputError, match="`dask` extra"):
        bare(workspace.overridden("cluster", scheduler="local"))


@pytest.mark.parametrize("scheduler", ["dask", "inproc://x", "tcp://:8786", "tcp://host:99999"])
def test_what_is_no_address_is_refused(workspace, scheduler):
    configure(workspace, scheduler)
    with pytest.raises(InputError, match=r"`scheduler` must be .*cluster"):
        load_config(workspace.root / "shopcorpus.toml")


@pytest.mark.parametrize(
    ("address", "warned"),
    [("tcp://dask.invalid:1", True), ("tls://dask.invalid:1", False), ("tcp://[::1]:1", False)],
)
def test_plain_text_to_another_machine_is_warned_of(address, warned, caplog):
    from shopcorpus.schemas.config.cluster import ClusterConfig
    from shopcorpus.workers.cluster import remote

    with (
        patch("shopcorpus.workers.cluster._Client", side_effect=OSError),  # Nothing is contacted.
        pytest.raises(InputError, match="Cannot reach"),
        remote(ClusterConfig(address), dict),
    ):
        pass
    assert ("unencrypted" in caplog.text) == warned
