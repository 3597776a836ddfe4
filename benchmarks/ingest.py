"""Read, redact and deduplicate the same 1 KB dialogues with shopcorpus and with its peers.

    python benchmarks/ingest.py --dialogues 20000
    python benchmarks/ingest.py --dialogues 1000000 --memory [--table]
    python benchmarks/ingest.py --dialogues 30000 --workers 2

Each side runs in a fresh process and reports its CPU time after imports.
"""

import argparse
import csv
import json
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from chats import generate
from peers import python_of


def write_lines(path, count):
    with path.open("w", encoding="utf-8") as file:
        for chat in generate(count):
            file.write(json.dumps(chat) + "\n")


def write_table(path, count):
    """One message per row, with the rows of 10,000 dialogues at a time interleaved."""
    with path.open("w", encoding="utf-8", newline="") as file:
        table, rows = csv.writer(file), []
        table.writerow(["turn", "dialogue", "customer", "role", "text"])
        for number, chat in enumerate(generate(count), 1):
            for turn, message in enumerate(chat["messages"]):
                rows.append((turn, chat["id"], chat["customer_id"], *message.values()))
            if number % 10_000 == 0 or number == count:
                table.writerows(sorted(rows))
                rows.clear()


def run_shopcorpus(logs, folder, workers):
    from shopcorpus.ingest.reader import readers
    from shopcorpus.ingest.stage import ingest
    from shopcorpus.schemas.conversation import Dialogue
    from shopcorpus.validators.duplicates import find_duplicates
    from shopcorpus.warehouse.workspace import Workspace

    readers("logs")
    workspace = Workspace.create(folder / "workspace").overridden("build", workers=workers)
    start = time.process_time()
    report = ingest(workspace, "logs", [logs])
    stored = time.process_time()
    others = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    duplicates = sum(1 for _ in find_duplicates(workspace.warehouse.head().rows(Dialogue)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "read": report.accepted,
        "duplicates": duplicates,
        "seconds": {"ingest": stored - start, "duplicates": time.process_time() - stored},
        "in_workers": others,
        "peak_mb": peak / (2**20 if sys.platform == "darwin" else 2**10),
    }


def run_peer(peer, *arguments):
    python, script = python_of(peer), Path(__file__).with_name(f"{peer}_pipeline.py")
    done = subprocess.run([python, script, *arguments], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def show(name, result):
    rate = result["read"] / sum(result["seconds"].values())
    stages = ", ".join(f"{k} {v / result['read'] * 1e6:.0f}" for k, v in result["seconds"].items())
    print(
        f"{name:10} {rate:6,.0f} dialogues per CPU-second; {result['read']:,} read, "
        f"{result['duplicates']:,} duplicates; microseconds each: {stages}"
    )
    return rate


def ours(folder, count, workers=1, table=False):
    """The file that it wrote, and the result."""
    logs = folder / ("chats.csv" if table else "chats.jsonl")
    (write_table if table else write_lines)(logs, count)
    print(f"{logs.stat().st_size / count:,.0f} bytes per dialogue on disk")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return logs, pool.submit(run_shopcorpus, logs, folder, workers).result()


def rates(count):
    """Ours, datatrove's and Presidio's, which is so slow that it gets only the first dialogues."""
    with tempfile.TemporaryDirectory() as name:
        logs, result = ours(Path(name), count)
        return (
            show("shopcorpus", result),
            show("datatrove", run_peer("datatrove", logs, name)),
            show("Presidio", run_peer("presidio", logs, "500")),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dialogues", type=int, default=20_000)
    parser.add_argument("--memory", action="store_true", help="report our peak; skip the peers")
    parser.add_argument("--table", action="store_true", help="like --memory, on an ungrouped CSV")
    parser.add_argument("--workers", type=int, default=1, help="report how they share the work")
    options = parser.parse_args()
    if not (options.memory or options.table or options.workers != 1):
        own, datatrove, presidio = rates(options.dialogues)
        print(
            f"{own / datatrove:.2f} times datatrove's rate, {own / presidio:.0f} times Presidio's"
        )
        return
    with tempfile.TemporaryDirectory() as name:
        _, result = ours(Path(name), options.dialogues, options.workers, options.table)
    if options.workers != 1:
        own, others = result["seconds"]["ingest"], result["in_workers"]
        print(f"ingest took {own:.1f} CPU-seconds in the parent and {others:.1f} in workers")
    else:
        show("shopcorpus", result)
        print(f"peak memory {result['peak_mb']:,.0f} MB (target: under 2,000 at a million)")


if __name__ == "__main__":
    main()
