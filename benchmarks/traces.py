"""Ingest a bot's traces from the command line, and report the time and the peak memory.

    python benchmarks/traces.py --traces 100000 [--shape lines|document|session|single]

A trace has a router's call, the bot's call and a score. The bot has a 10 KB prompt with the date
filled in, and five tools. Its chats have four turns and no session id. `session` is instead one
chat with a history that slides, and in `single` each trace is a dialogue with a prompt of its own.
Memory is the sum of all processes' proportional set sizes, read from /proc five times a second.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from chats import generate

TURNS, WINDOW = 4, 6
SHAPES = "lines", "document", "session", "single"
START = datetime(2026, 3, 1, tzinfo=UTC)
RULES = "".join(f"{n}. Refund a kettle of series {n} within {n + 14} days.\n" for n in range(205))
FIELDS = {f"field_{n}": {"type": "string", "description": "What to look for."} for n in range(4)}
TOOLS = [
    {"name": f"tool_{n}", "parameters": {"type": "object", "properties": FIELDS}} for n in range(5)
]


def exchanges(count):
    for chat in generate(count):
        asked, answered = (
            [m for m in chat["messages"] if m["role"] == role] for role in ("user", "assistant")
        )
        yield from zip(asked, answered, strict=False)


def traces(count, shape):
    history, is_one_session = [], shape == "session"
    for number, (question, reply) in zip(range(count), exchanges(count), strict=False):
        history = history[-WINDOW:] if is_one_session or number % TURNS else []
        now = START + timedelta(seconds=10 * number)
        prompt = f"You are Maya, the assistant of Fernhill Tea.\n{RULES}Today is {now:%d %B}."
        if shape == "single":
            history, prompt = [], f"{prompt}\nThis is request {number}."
        messages = [{"role": "system", "content": prompt}, *history, question]
        router = [{"role": "system", "content": "Which team is this for?"}, question]
        calls = (router, "orders"), ({"messages": messages, "tools": TOOLS}, reply)
        shared = {"type": "GENERATION", "model": "large-1", "startTime": now.isoformat()}
        yield {
            "id": f"t{number}",
            "timestamp": now.isoformat(),
            "sessionId": "one" if is_one_session else None,
            "input": question["content"],
            "output": reply["content"],
            "observations": [
                shared | {"id": f"o{number}-{at}", "input": json.dumps(given), "output": output}
                for at, (given, output) in enumerate(calls)
            ],
            "scores": [{"id": "s", "traceId": f"t{number}", "name": "thumbs", "value": number % 2}],
        }
        history = [*history, question, reply]


def write(path, count, shape):
    start, between, end = ('{"data": [', ",", "]}") if shape == "document" else ("", "\n", "")
    with path.open("w", encoding="utf-8") as file:
        for number, trace in enumerate(traces(count, shape)):
            file.write((between if number else start) + json.dumps(trace))
        file.write(end)


def megabytes(pid):
    with suppress(OSError, IndexError):
        own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
        lists = (path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
        return own / 1024 + sum(map(megabytes, " ".join(lists).split()))
    return 0


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--traces", type=int, default=100_000)
    parser.add_argument("--shape", choices=SHAPES, default="lines")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, command = Path(name), [sys.executable, "-m", "shopcorpus"]
        write(export := folder / "traces.json", options.traces, options.shape)
        subprocess.run([*command, "init", "shop"], cwd=folder, check=True, capture_output=True)
        before, peak = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), 0
        command += ["ingest", "logs", str(export), "--json"]
        with subprocess.Popen(command, cwd=folder / "shop", stdout=subprocess.PIPE) as run:
            while run.poll() is None:
                peak = max(peak, megabytes(run.pid))
                time.sleep(0.2)
            report = json.loads(run.stdout.read())
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        print(
            f"{options.traces:,} traces, {export.stat().st_size / 2**20:,.0f} MB: "
            f"{report['accepted']:,} dialogues, {report['filtered']:,} calls left out, "
            f"{seconds:.0f} CPU-seconds, peak {peak:,.0f} MB"
        )


if __name__ == "__main__":
    main()
