"""A teacher's yield, in a build that is killed midway and run again.

python benchmarks/teacher.py WORKSPACE URL [OPTION...]

The options go to `shopcorpus build`. The workspace needs a catalog, and an empty reply cache.
"""

import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

KILL_AFTER = 20
"""Replies."""


def cached(workspace: Path) -> int:
    uri = f"{(workspace / 'cache' / 'replies.sqlite').resolve().as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as cache:
        return cache.execute("SELECT count(*) FROM replies").fetchone()[0]
    return 0


def main(workspace: Path, url: str, options: list[str]) -> None:
    build = [sys.executable, "-m", "shopcorpus", "-C", str(workspace), "build", "--teacher", url]
    command = [*build, *options, "--json"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as first:
        while cached(workspace) < KILL_AFTER and first.poll() is None:
            time.sleep(0.2)
        first.kill()
    print(f"Ended with status {first.returncode}, with {cached(workspace)} replies cached.")
    for run in ("Resumed", "Repeated"):
        made = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        print(run, *(made[key] for key in ("version", "examples", "pairs", "teacher")))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
