"""A stand-in for `vllm` injects the faults. test_contract.py launches the real one."""

import json
import signal
import subprocess
import sys
import time
from itertools import pairwise

import psutil
import pytest

from shopcorpus.errors import InputError
from shopcorpus.llm.remote.launch import launch
from shopcorpus.llm.request import DeadEndpointError
from shopcorpus.schemas.config.models import LaunchConfig

PROGRAM = """
import http.server, json, os, signal, subprocess, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
worker = subprocess.Popen(["sleep", "600"])  # It inherits that, as a stuck worker would.
signal.signal(signal.SIGTERM, signal.SIG_DFL)
with open("started.json", "w") as file:
    quiet = os.environ["VLLM_NO_USAGE_STATS"]
    json.dump({"pids": [os.getpid(), worker.pid], "argv": sys.argv[1:], "quiet": quiet}, file)
print("loading", os.environ["VLLM_API_KEY"], flush=True)
if sys.argv[2] == "crash":
    sys.exit("out of memory")
if sys.argv[2] == "hang":
    time.sleep(600)
class Healthy(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
http.server.HTTPServer((sys.argv[-3], int(sys.argv[-1])), Healthy).serve_forever()
"""
OWNER = """
import time
from pathlib import Path
from shopcorpus.llm.remote.launch import LaunchConfig, launch
with launch("fine", LaunchConfig("./vllm"), Path(__import__("sys").argv[1])):
    print("ready", flush=True)
    time.sleep(600)
"""


@pytest.fixture
def root(tmp_path):
    (tmp_path / "vllm").write_text(f"#!{sys.executable} -S\n{PROGRAM}")
    (tmp_path / "vllm").chmod(0o755)
    return tmp_path


def started(root):
    return json.loads((root / "started.json").read_text())


def running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def all_end(root):
    for _ in range(600):
        if not any(map(running, started(root)["pids"])):
            return True
        time.sleep(0.05)
    return False


def test_it_serves_on_loopback_and_ends_with_the_work(root):
    config = LaunchConfig("./vllm", ("--max-model-len", "9"))
    with launch("fine", config, root) as (url, _):
        about = started(root)
        assert all(map(running, about["pids"]))
    assert about["argv"][:2] == ["serve", "fine"]
    assert about["argv"][-6:-1] == ["--max-model-len", "9", "--host", "127.0.0.1", "--port"]
    assert url == f"http://127.0.0.1:{about['argv'][-1]}/v1"
    assert about["quiet"] == "1"
    assert all_end(root)


@pytest.mark.parametrize(("free", "share"), [(80_000, "0.25"), (16_000, "0.17")])
def test_on_a_gpu_it_takes_what_it_needs_of_what_is_free(root, monkeypatch, free, share):
    answers = f'case "$1" in *index) echo 0;; *) echo {free}, 81920;; esac'
    (driver := root / "nvidia-smi").write_text(f"#!/bin/sh\n{answers}")
    driver.chmod(0o755)
    monkeypatch.setenv("PATH", str(root), prepend=":")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    (folder := root / "fine").mkdir()
    (folder / "model.safetensors").write_bytes(b"weights")
    (folder / "config.json").write_text('{"dtype": "float32", "model_type": "llama"}')
    with launch("fine", LaunchConfig("./vllm"), root):
        given = dict(pairwise(started(root)["argv"]))
    assert (given["--gpu-memory-utilization"], given["--dtype"]) == (share, "float16")
    assert int(given["--kv-cache-memory-bytes"]) / (81920 << 20) == pytest.approx(
        float(share), abs=0.01
    )


def test_it_ends_when_the_work_fails(root):
    with pytest.raises(KeyboardInterrupt), launch("fine", LaunchConfig("./vllm"), root):
        raise KeyboardInterrupt
    assert all_end(root)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_it_ends_when_its_owner_is_killed(root, number):
    with subprocess.Popen([sys.executable, "-c", OWNER, root], stdout=subprocess.PIPE) as owner:
        ready = owner.stdout.readline()
        owner.send_signal(number)
    assert ready == b"ready\n"
    assert all_end(root)


@pytest.mark.parametrize(
    ("model", "timeout", "report"),
    [
        ("crash", 60, r"status 1 before(?s:.*)loading \[key\]\n  out of memory"),
        ("hang", 3, r"not ready in 3 s(?s:.*)loading"),
    ],
)
def test_a_failed_start_shows_the_end_of_the_log(root, model, timeout, report):
    config = LaunchConfig("./vllm", timeout=timeout)
    with pytest.raises(DeadEndpointError, match=report), launch(model, config, root):
        pass
    assert all_end(root)


def test_a_missing_program_names_the_extra(root):
    with pytest.raises(InputError, match=r"\[vllm\]"), launch("m", LaunchConfig("./none"), root):
        pass
