"""The time and memory of a build with no teacher, its worker processes included.

    python benchmarks/build.py [--problems N] [--dialogues N] [--then-new] [--catalog FILE]

The shop is the demo's, with its policies, and the dialogues are those of `chats.py`.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import psutil
from chats import generate

from shopcorpus.cycle.demo import SHOP


class Cost(NamedTuple):
    examples: int
    seconds: float
    cpu_seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return (
            f"{self.examples:,} examples in {self.seconds:,.0f} s "
            f"({self.cpu_seconds:,.0f} CPU-s) and {self.gigabytes:.2f} GB"
        )


def builds(problems: int, dialogues: int = 0, catalog: Path = SHOP / "catalog") -> Iterator[Cost]:
    """Prints a first build with empty caches. Each further one follows 1% more dialogues."""
    with tempfile.TemporaryDirectory() as folder:
        program = [sys.executable, "-m", "shopcorpus", "-C", folder]

        def run(*arguments: object) -> None:
            subprocess.run([*program, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)

        run("init", folder)
        run("ingest", "catalog", catalog)
        run("ingest", "policies", SHOP / "policies")
        chats, amount = generate(sys.maxsize), dialogues
        while True:
            if amount:
                with Path(folder, "chats.jsonl").open("w", encoding="utf-8") as file:
                    file.writelines(json.dumps(chat) + "\n" for chat in islice(chats, amount))
                run("ingest", "logs", file.name)
            cost = measured([*program, "build", "--problems", str(problems), "--json"])
            print(cost, flush=True)
            yield cost
            amount = dialogues // 100


def measured(command: list[str]) -> Cost:
    with tempfile.TemporaryFile() as output:
        start, before, peak = time.perf_counter(), cpu_seconds(), 0
        build = psutil.Popen(command, stdout=output)
        while build.poll() is None:
            peak = max(peak, memory(build))
            time.sleep(0.25)
        seconds = time.perf_counter() - start
        if build.returncode:
            sys.exit(build.returncode)
        output.seek(0)
        examples = sum(sum(splits.values()) for splits in json.load(output)["examples"].values())
    return Cost(examples, seconds, cpu_seconds() - before, peak / 1e9)


def memory(process: psutil.Process) -> int:
    """Resident sizes added up, which counts shared libraries once for each process."""
    with suppress(psutil.Error):
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
    return 0


def cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--problems", type=int, default=2000)
    parser.add_argument("--dialogues", type=int, default=0)
    parser.add_argument("--then-new", action="store_true", help="build again after 1%% new logs")
    parser.add_argument("--catalog", type=Path, default=SHOP / "catalog")
    given = parser.parse_args()
    costs = builds(given.problems, given.dialogues, given.catalog.resolve())
    list(islice(costs, 1 + given.then_new))
