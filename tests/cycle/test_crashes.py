"""Real processes: killed, out of disk, and side by side. benchmarks/crashes.py runs more rounds."""

import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest

from shopcorpus.cycle.demo import SHOP, create_demo
from shopcorpus.cycle.stages import Cycle, ingest_inbox
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.versions.verify import verify
from shopcorpus.warehouse.tables import TABLES
from shopcorpus.warehouse.upkeep import History
from shopcorpus.warehouse.workspace import Workspace

ROUNDS = int(os.environ.get("CRASH_ROUNDS", "0"))
SEED = int(os.environ.get("CRASH_SEED", "0"))
CHATS = (SHOP / "logs" / "chats.jsonl").read_text(encoding="utf-8").splitlines(keepends=True)
CUSTOMER, WORDS = "c-1759", "on a whim and I'm having second thoughts"
COMMANDS = {
    "ingest": ["ingest", "logs", "{root}/more.jsonl"],
    "build": ["build", "--problems", "4", "--environment", "order_tracking", "--json"],
    "erase": ["erase", "--customer", CUSTOMER, "--yes"],
    "gc": ["gc", "--yes"],
}
USES = (COMMANDS["build"], ["export", "latest", "--to", "{root}/out"])
MARKING_STEPS = 3
KILLS = {"ingest": 6, "build": 3, "erase": 8, "gc": 4}


@pytest.fixture(scope="module")
def forker():
    numbers, repository = itertools.count(), Path(__file__).parents[2]
    with subprocess.Popen(
        [sys.executable, Path(__file__).with_name("forker.py")],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONPATH": str(repository)},
    ) as process:

        def send(request):
            print(json.dumps(request), file=process.stdin, flush=True)

        def start(root, arguments, **faults):
            filled = [argument.format(root=root) for argument in arguments]
            send({"start": (n := next(numbers)), "root": str(root), "arguments": filled, **faults})

            def wait():
                send({"wait": n})
                return SimpleNamespace(**json.loads(process.stdout.readline()))

            return wait

        yield start


def succeeds(wait):
    result = wait()
    assert result.status == 0, result.err
    return result


def state(root):
    """Each version's id and rows, and the head's. A build's id hashes nothing else."""
    history = History(Workspace.open(root).warehouse)
    snapshots = history.versions | {"head": history.head}
    return {
        (id_, name): snapshot.columns(record, ["content_hash"]).to_pylist()
        for id_, snapshot in snapshots.items()
        for record, name in TABLES.items()
    }


@pytest.fixture(scope="module")
def stages(tmp_path_factory, forker):
    """For each command in turn: the workspace before it, and what an undisturbed run leaves."""
    workspace = create_demo(root := tmp_path_factory.mktemp("crashes") / "shop")
    with (root / "shopcorpus.toml").open("a") as settings:
        settings.write('[knowledge]\nembedding_model = ""\n')
    if not ROUNDS:
        shutil.rmtree(workspace.inbox("policies"))  # LanceDB takes seconds to import.
    (workspace.inbox("logs") / "chats.jsonl").write_text("".join(CHATS[:12]), encoding="utf-8")
    (root / "more.jsonl").write_text("".join(CHATS[12:30]), encoding="utf-8")
    ingest_inbox(workspace, Cycle())
    succeeds(forker(root, COMMANDS["build"]))
    succeeds(forker(root, ["export", "latest", "--to", "{root}/exports/first"]))
    found = {}
    for name, arguments in COMMANDS.items():
        before = shutil.copytree(root, root.with_name(name))
        result = succeeds(forker(root, arguments))
        found[name] = SimpleNamespace(root=before, old=state(before), new=state(root), run=result)
    return found


@pytest.fixture
def recovers(stages, forker, traces, tmp_path):
    numbers = itertools.count()

    def check_erasure(root, result, found, fault):
        # Until its first write is whole, an erasure has left no sign that it was ever asked for.
        has_begun = result.steps > MARKING_STEPS
        if has_begun and traces(root, [WORDS]):
            assert "Erased" not in result.out
            assert (found.ok, found.unfinished_erasures) == (False, 1), fault
            for arguments in USES:
                refused = forker(root, arguments)()
                assert (refused.status, "erasure is not" in refused.err) == (2, True), arguments
            assert not (root / "out").exists()

    def check(name, **fault):
        stage = stages[name]
        root = shutil.copytree(stage.root, tmp_path / str(next(numbers)))
        result = forker(root, COMMANDS[name], **fault)()
        found = verify(Workspace.open(root))
        assert not found.damaged, fault
        if name == "erase":
            check_erasure(root, result, found, fault)
        # Pins are committed before the rest of a build.
        now, *wholes = (
            {k: v for k, v in s.items() if k[1] != "pins"}
            for s in (state(root), stage.old, stage.new)
        )
        assert now in wholes, fault
        succeeds(forker(root, COMMANDS[name]))
        assert state(root) == stage.new, fault
        if name == "erase":
            assert traces(root, [WORDS, CUSTOMER]) == set(), fault
        assert verify(Workspace.open(root)).ok
        shutil.rmtree(root)
        return result

    return check


@pytest.mark.parametrize("name", COMMANDS)
def test_after_kill_9_nothing_is_lost_and_a_rerun_ends_as_an_undisturbed_one(
    stages, recovers, name
):
    rng, run = Random(f"{SEED} {name}"), stages[name].run
    assert stages[name].old != stages[name].new
    for step in rng.sample(range(run.steps), min(run.steps, ROUNDS or KILLS[name])):
        assert recovers(name, kill_at_step=step).status == -signal.SIGKILL
    for _ in range(ROUNDS // 4):
        recovers(name, kill_after=rng.uniform(0, run.seconds))


def test_an_erasure_killed_before_it_has_looked_for_anything_stops_every_use(
    stages, forker, traces, tmp_path
):
    root = shutil.copytree(stages["erase"].root, tmp_path / "shop")
    forker(root, COMMANDS["erase"], kill_at_step=MARKING_STEPS)()
    assert state(root) == stages["erase"].old
    checked = forker(root, ["verify"])()
    assert (checked.status, "sound" in checked.out) == (1, False)
    for arguments in (
        *USES,
        COMMANDS["ingest"],
        ["train", "sft"],
        ["dashboard", "--to", "{root}/out"],
        ["serve", "promoted", "--port", "0"],
        ["sql", "FROM turns"],
    ):
        refused = forker(root, arguments, kill_after=120)()
        assert (refused.status, "erasure is not" in refused.err) == (2, True), arguments
    assert not traces(root / "out", [WORDS])
    succeeds(forker(root, COMMANDS["erase"]))
    succeeds(forker(root, USES[1]))
    assert traces(root, [WORDS]) == set()


@pytest.mark.parametrize("name", ["ingest", "build", "erase"])
def test_a_full_disk_is_a_clear_error_and_loses_nothing(recovers, name):
    """RLIMIT_FSIZE stands in for it: a write past the limit fails half way, as on a full disk."""
    for limit in (500, 1500, 3000, 5000) if ROUNDS else (3000,):
        result = recovers(name, file_size_limit=limit)
        assert result.status == 2, result.err
        assert "File too large" in result.err
        assert "Traceback" not in result.err


def test_two_writers_lose_nothing_while_a_reader_sees_only_whole_commits(stages, forker, tmp_path):
    root = shutil.copytree(stages["ingest"].root, tmp_path / "shop")
    warehouse, seen = Workspace.open(root).warehouse, set()
    before = warehouse.head().count(Dialogue)
    count = ["sql", "SELECT count(*) AS n FROM dialogues", "--json"]
    for round_ in range(rounds := min(20, ROUNDS or 3)):
        writers = []
        for number in (2 * round_, 2 * round_ + 1):
            (path := root / f"{number}.jsonl").write_text("".join(CHATS[30 + 5 * number :][:5]))
            writers.append(forker(root, ["ingest", "logs", str(path)]))
        reader, collector = forker(root, count), forker(root, COMMANDS["gc"])
        for _ in range(100):
            seen.add(len(list(warehouse.head().rows(Dialogue))))
            time.sleep(0.003)
        seen.add(json.loads(succeeds(reader).out)[0]["n"])
        for wait in (*writers, collector):
            succeeds(wait)
    assert warehouse.head().count(Dialogue) == before + 10 * rounds
    assert {(amount - before) % 5 for amount in seen} == {0}
    assert verify(Workspace.open(root)).ok
