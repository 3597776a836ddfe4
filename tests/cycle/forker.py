"""Runs commands in real processes that can be killed, without paying for the imports each time.

It reads a JSON object a line, forks for each, and writes a line when that process has ended.
"""

import importlib
import itertools
import json
import os
import resource
import select
import signal
import sys
import tempfile
import time

from shopcorpus.cli import main

SLOW = ("build.stage", "erasure", "versions.gc", "validators.gate", "warehouse.sql")
CHANGES = ("os.link", "os.rename", "os.remove", "os.rmdir", "os.symlink", "sqlite3.connect")


def child(order, out, steps):
    def count(event, arguments):
        """Each step is about to change a file of the workspace, or has just opened one to."""
        nonlocal opened
        writes = event == "open" and (arguments[2] or 0) & (os.O_WRONLY | os.O_RDWR)
        if opened or ((writes or event in CHANGES) and order["root"] in str(arguments[:2])):
            opened = bool(writes)
            os.write(steps, b".")
            if next(numbers) == order.get("kill_at_step"):
                os.kill(os.getpid(), signal.SIGKILL)

    numbers, opened = itertools.count(), False
    os.dup2(out[0].fileno(), 1)
    os.dup2(out[1].fileno(), 2)
    if limit := order.get("file_size_limit"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    sys.argv = ["shopcorpus", "-C", order["root"], *order["arguments"]]
    sys.addaudithook(count)
    try:
        main()
    except SystemExit as ending:
        return ending.code or 0
    except BaseException:
        sys.excepthook(*sys.exc_info())
    return 70


def start(order):
    out, (reading, writing) = [tempfile.TemporaryFile() for _ in "12"], os.pipe()  # noqa: SIM115
    if not (pid := os.fork()):
        status = child(order, out, writing)
        sys.stdout.flush()
        os._exit(status)
    os.close(writing)
    return pid, out, reading, time.monotonic()


def wait(order, pid, out, steps, began):
    if "kill_after" in order:
        ended = os.pidfd_open(pid)
        if not select.select([ended], [], [], order["kill_after"])[0]:
            os.kill(pid, signal.SIGKILL)
        os.close(ended)
    with os.fdopen(steps, "rb") as pipe:
        taken = len(pipe.read())
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    stdout, stderr = (os.pread(file.fileno(), 2**24, 0).decode(errors="replace") for file in out)
    seconds = time.monotonic() - began
    return {"status": status, "out": stdout, "err": stderr, "steps": taken, "seconds": seconds}


if __name__ == "__main__":
    for name in SLOW:
        importlib.import_module(f"shopcorpus.{name}")
    running = {}
    for line in sys.stdin:
        request = json.loads(line)
        if "start" in request:
            running[request["start"]] = (request, *start(request))
        else:
            print(json.dumps(wait(*running.pop(request["wait"]))), flush=True)
