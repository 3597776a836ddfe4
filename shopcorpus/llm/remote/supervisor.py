"""A program that runs a server, and ends its whole process group when standard input closes.

The pipe closes however its owner ends, `kill -9` included, which no signal handler could see.
It runs as a file of its own and imports nothing of ours.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

GRACE_SECONDS = 15


def supervise(command: list[str]) -> int:
    ended = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: ended.set())
    server = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)

    def watch() -> None:
        os.read(0, 1)
        ended.set()

    threading.Thread(target=watch, daemon=True).start()
    while server.poll() is None and not ended.is_set():
        time.sleep(0.05)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(server.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            server.wait(GRACE_SECONDS)
        os.killpg(server.pid, signal.SIGKILL)  # Workers that outlive it would keep the GPU.
    status = server.wait()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(supervise(sys.argv[1:]))
