"""The loop as a user has it: `up`, with a real server, real workers and real training."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import httpx
import psutil
import pytest

from shopcorpus.cycle.demo import SHOP
from shopcorpus.cycle.initial import set_up
from shopcorpus.cycle.notes import Notes
from tests.conftest import ROOT
from tests.cycle.conftest import webhook  # noqa: F401
from tests.training.conftest import babbler  # noqa: F401

SETTINGS = """
[build]
problems = 30
environments = ["order_tracking"]
levels = [0]
workers = 1
[train]
model = "{model}"
device = "cpu"
environments = ["order_tracking"]
knowledge = false
max_tokens = 3000
[eval]
problems = 2
environments = ["order_tracking"]
levels = [0]
[promotion]
problems = 4
[aim]
problems = 4
[loop]
name = "shop"
schedule_minutes = 100000
"""


class Up:
    def __init__(self, root, output):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.password = root / ".prefect" / "password"
        self.api, self._output, self._mark = f"http://127.0.0.1:{self.port}/api", output, str(root)
        command = [sys.executable, "-m", "shopcorpus", "-C", root, "up", "--port", str(self.port)]
        env = os.environ | {"STARTED_FOR": self._mark, "PREFECT_WORKER_QUERY_SECONDS": "2"}
        with output.open("wb") as file:
            self.process = subprocess.Popen(command, stdout=file, stderr=file, cwd=ROOT, env=env)

    @property
    def said(self):
        return self._output.read_text()

    def wait(self, condition):
        deadline = time.monotonic() + 900
        while not condition():
            assert self.process.poll() is None, self.said
            assert "Failed" not in self.said
            assert "Traceback" not in self.said
            assert time.monotonic() < deadline, self.said
            time.sleep(0.5)

    def listed(self, what):
        auth = tuple(self.password.read_text().strip().split(":"))
        return httpx.post(f"{self.api}/{what}/filter", json={}, auth=auth, timeout=60).json()

    def runs(self):
        """The states of those that have begun, by stage."""
        begun = sorted(
            (run for run in self.listed("flow_runs") if not run["auto_scheduled"]),
            key=lambda run: run["created"],
        )
        return [(run["parameters"]["stage"], run["state_name"]) for run in begun]

    def is_at_rest(self):
        return all(state in ("Completed", "Idle", "Crashed") for _, state in self.runs())

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("STARTED_FOR") == self._mark:
                    found.append(process)
        return found


@pytest.fixture
def up(tmp_path, babbler, webhook):  # noqa: F811
    root = set_up(tmp_path / "shop").root
    (root / "shopcorpus.toml").write_text(SETTINGS.format(model=babbler))
    started = Up(root, tmp_path / "output.txt")
    yield started
    started.process.kill()
    started.process.wait()


def test_a_dropped_log_becomes_a_version_a_model_and_a_decision(up, tmp_path, shopcorpus, webhook):  # noqa: F811
    workspace = set_up(root := tmp_path / "shop")
    up.wait(lambda: "waits for logs" in up.said)
    assert f"http://127.0.0.1:{up.port}" in up.said
    assert str(up.password) in up.said
    assert [path.stat().st_mode & 0o077 for path in (up.password, up.password.parent)] == [0, 0]
    for auth in (None, ("shopcorpus", "")):
        answer = httpx.post(f"{up.api}/deployments/filter", json={}, auth=auth, timeout=60)
        assert answer.status_code == 401
    assert "already running" in shopcorpus(root, "up", status=2).stderr
    other = set_up(tmp_path / "other").root
    assert "another --port" in shopcorpus(other, "up", "--port", up.port, status=2).stderr

    logs = workspace.inbox("logs")
    (logs / "a-corrupt.jsonl").write_text('{"id": "Zebulon Quixley\n')
    shutil.copy(SHOP / "catalog" / "products.csv", workspace.inbox("catalog"))
    chats = (SHOP / "logs" / "chats.jsonl").read_text().splitlines(keepends=True)[:30]
    (logs / "chats.jsonl").write_text("".join(chats))

    up.wait(lambda: Notes(workspace).last("train"))
    for process in up.processes():
        if process.cmdline()[1:5] == ["-P", "-m", "shopcorpus.flows.worker", "gpu"]:
            process.kill()
    up.wait(lambda: "aim: done for sft-1" in up.said and up.is_at_rest())

    (version,) = workspace.warehouse.versions()
    (model,) = workspace.models.records()
    (decision,) = workspace.promotions.decisions()
    assert (model.version, decision.model) == (version.id, model.name)
    assert model.training.steps > 0
    evaluation = workspace.evaluations.records()[0]
    assert (evaluation.model, evaluation.purpose, evaluation.problems) == (model.name, "eval", 2)
    assert [run for run in up.runs() if run[1] != "Idle"] == [
        ("ingest", "Completed"),
        ("build", "Completed"),
        ("train", "Crashed"),
        *((stage, "Completed") for stage in ("train", "evaluate", "promote", "aim")),
    ]
    aside = root / "inbox" / "set-aside" / "logs"
    assert "Zebulon" in (aside / "a-corrupt.jsonl").read_text()
    assert "Line 1" in (aside / "a-corrupt.jsonl.reason.json").read_text()
    assert [body["event"] for body in webhook.bodies] == ["file set aside", "interrupted"]
    shown = {artifact["key"]: artifact["data"] for artifact in up.listed("artifacts")}
    assert shown.keys() >= {f"shop-{key}" for key in ("stages", "quality", "promotion")}
    assert version.id in shown["shop-quality"]

    before, lines = up.runs(), len(up.said)
    shutil.copy(logs / "chats.jsonl", logs / "again.jsonl")
    up.wait(lambda: "nothing new" in up.said[lines:].partition("stopped changing")[2])
    assert up.runs() == before

    def registered():
        deployments = {d["id"]: len(d["schedules"]) for d in up.listed("deployments")}
        return deployments, sorted(automation["name"] for automation in up.listed("automations"))

    first = registered()
    env = os.environ | {"PREFECT_API_URL": up.api, "PREFECT_HOME": str(tmp_path / "home")}
    made = shopcorpus(root, "deploy", "--json", env=env).json["deployments"]
    assert {each["id"] for each in made} == first[0].keys()
    assert registered() == first

    up.process.send_signal(signal.SIGINT)
    assert up.process.wait(300) == 0
    assert up.processes() == []
    stored = b"".join(path.read_bytes() for path in (root / ".prefect").glob("prefect.db*"))
    said = json.loads(chats[0])["messages"][0]["content"][:30]
    password = up.password.read_text().strip()
    assert password not in up.said
    for private in (said, "Zebulon", webhook.url, os.environ["SHOPCORPUS_KEY"], password):
        assert private.encode() not in stored


def test_deploying_with_no_server_says_what_to_set(workspace, shopcorpus, tmp_path):
    env = os.environ | {"PREFECT_API_URL": "", "PREFECT_HOME": str(tmp_path / "home")}
    assert "PREFECT_API_URL" in shopcorpus(workspace.root, "deploy", env=env, status=2).stderr
