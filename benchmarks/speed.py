"""Every speed target in one run, beside the peers. Give it a quiet machine.

    python benchmarks/speed.py [NAME ...] [--size 100000] [--tau2 FOLDER]

It prints the table of docs/benchmarks.md. The exit status is 1 if a target is missed.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

import build
import client
import ingest
import shop


class Result(NamedTuple):
    work: str
    target: str
    measured: str
    met: bool


def ingesting(given: argparse.Namespace) -> Iterator[Result]:
    ours, *peers = ingest.rates(given.size // 5)
    for name, times, theirs in zip(("datatrove", "Presidio"), (1, 20), peers, strict=True):
        measured = f"{ours / theirs:.1f} times: {ours:,.0f} against {theirs:,.0f} a CPU-second"
        target = f"{times} times {name}'s rate"
        yield Result("Read, redact, deduplicate", target, measured, ours >= times * theirs)


def requesting(given: argparse.Namespace) -> Iterator[Result]:
    costs = client.costs(["shopcorpus", "Curator"])
    ours, theirs = costs["shopcorpus"], costs["Curator"]
    measured = f"{ours / theirs:.2f} times: {ours:.2f} against {theirs:.2f} ms"
    yield Result("Model client, cache on", "Half of Curator's CPU", measured, 2 * ours <= theirs)


def replaying(given: argparse.Namespace) -> Iterator[Result]:
    ms = shop.replay(given.tau2)
    yield Result("Reset, replay and score on tau2's shop", "0.5 ms", f"{ms:.2f} ms", ms <= 0.5)


def generating(given: argparse.Namespace) -> Iterator[Result]:
    small, large = (next(build.builds(amount)) for amount in (given.size // 10, given.size))
    minutes = large.seconds / 60 * 100_000 / large.examples
    measured = f"{minutes:.1f} minutes at the rate of {large}"
    met = minutes <= 10 and large.gigabytes <= 4
    yield Result("Build and validate 100,000 examples", "10 minutes, 4 GB", measured, met)
    yield scaling(f"{given.size // 10:,} to {given.size:,} problems", small, large)


def converting(given: argparse.Namespace) -> Iterator[Result]:
    """With a problem for every 50 dialogues, which is the default at the full size."""
    small = next(build.builds(given.size // 500, given.size // 10))
    large, again = islice(build.builds(given.size // 50, given.size), 2)
    yield scaling(f"{given.size // 10:,} to {given.size:,} dialogues", small, large)
    share = again.seconds / large.seconds
    measured = f"{share:.1%}: {again.seconds:,.0f} against {large.seconds:,.0f} s"
    work = f"Build after 1% new logs, at {given.size:,} dialogues"
    yield Result(work, "10% of a full build", measured, share <= 0.1)


def scaling(sizes: str, small: build.Cost, large: build.Cost) -> Result:
    longer, more = large.seconds / small.seconds, large.gigabytes / small.gigabytes
    measured = (
        f"{longer:.1f} times the time, {more:.1f} times the memory ({large.gigabytes:.1f} GB)"
    )
    target = "11 times the time, twice the memory"
    return Result(f"From {sizes}", target, measured, longer <= 11 and more <= 2)


def learning(given: argparse.Namespace) -> Iterator[Result]:
    import training  # It needs the `train` extra.

    found = training.compare()
    measured = f"{found.times:.1f} times: {found.ours:,.0f} against {found.theirs:,.0f} a second"
    work = f"SFT with a bot's prompt and tools, on {found.device}"
    yield Result(work, "Twice stock TRL's tokens", measured, found.times >= 2)
    measured = f"At most {found.apart:.2%} apart"
    yield Result("Its loss at each step", "Stock TRL's, within 1%", measured, found.apart <= 0.01)


def starting(given: argparse.Namespace) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:

        def seconds(*arguments: str) -> float:
            command = [sys.executable, "-m", "shopcorpus", "-C", folder, *arguments]
            start = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            return time.perf_counter() - start

        seconds("init", folder)
        seconds("ingest", "catalog", str(build.SHOP / "catalog"))
        seconds("build", "--problems", "200")
        commands = [["--help"], ["sql", "SELECT count(*) FROM examples"], ["versions"]]
        times = [median(seconds(*command) for _ in range(5)) for command in commands]
    measured = ", ".join(f"{each:.2f}" for each in times) + " s"
    yield Result("`--help`, `sql`, `versions`", "1 s each", measured, max(times) < 1)


BENCHMARKS: dict[str, Callable[[argparse.Namespace], Iterator[Result]]] = {
    "ingest": ingesting,
    "client": requesting,
    "replay": replaying,
    "commands": starting,
    "problems": generating,
    "dialogues": converting,
    "training": learning,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"of {', '.join(BENCHMARKS)}; all by default")
    parser.add_argument("--size", type=int, default=100_000, help="rows of the largest builds")
    parser.add_argument("--tau2", type=Path, help="the folder of tau2's db.json and runs.json")
    given = parser.parse_args()
    names = given.names or [name for name in BENCHMARKS if name != "replay" or given.tau2]
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"no benchmark is named {unknown[0]}")
    if "replay" in names and not given.tau2:
        parser.error("replay needs --tau2")
    results = [result for name in names for result in BENCHMARKS[name](given)]
    print("\n| Work | Target | Measured | Met |\n|---|---|---|---|")
    for *cells, met in results:
        print(f"| {' | '.join(cells)} | {'Yes' if met else '**No**'} |")
    if not given.names and not given.tau2:
        print("\nWith --tau2, the replay is measured too.")
    sys.exit(not all(result.met for result in results))


if __name__ == "__main__":
    main()
