"""The time of `diff` between large versions, and the disk that 1% of new logs costs.

python benchmarks/versions.py diff [ROWS]
python benchmarks/versions.py disk LOGS.jsonl [CATALOG [POLICIES]]
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from msgspec.structs import replace

from shopcorpus.schemas.catalog import Product
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.corpus import Example, Problem, Recipe, Version
from shopcorpus.warehouse import tables
from shopcorpus.warehouse.manifest import Published, Table
from shopcorpus.warehouse.transaction import new_part_name, write_rows
from shopcorpus.warehouse.workspace import Workspace

PART_ROWS = 20_000
RULES = PRODUCTS = 100
FILLER = "Thanks for waiting. I have looked at the order, and here is what I found. " * 12


def hashed(numbers, salt):
    """Sixteen characters that compress as badly as real ids."""
    return pl.select(
        (pl.Series(numbers).hash(salt) % (9 * 10**15) + 10**15).cast(pl.String)
    ).to_series()


def columns(record, numbers, edition):
    """Even numbers are logs, and odd ones the solver's. Each of those has a rule and a product."""
    n, own = pl.col("n"), {"content_hash": hashed(numbers, 10 + edition)}
    ids = {"id": hashed(numbers, {Example: 1, Problem: 2, Dialogue: 3}[record])}
    frame = pl.DataFrame(
        {"n": numbers, **ids, **own, "p": hashed(numbers, 2), "d": hashed(numbers, 3)}
    )
    is_log = n % 2 == 0
    rule = pl.format("rule_{}", n // 2 % RULES)
    if record is Dialogue:
        return frame.with_columns(source=pl.lit("chats.jsonl"))
    if record is Problem:
        return frame.with_columns(
            environment=pl.format("env_{}", n % 11), level=n % 5, rules=pl.concat_list(rule)
        )
    return frame.with_columns(
        origin=pl.when(is_log).then(pl.lit("log")).otherwise(pl.lit("solver")),
        split=pl.lit("train"),
        reward=1.0,
        dialogue_id=pl.when(is_log).then("d"),
        problem_id=pl.when(~is_log).then("p"),
        knowledge=pl.concat_list(pl.format("passage_{}", n % 50)),
        rules=pl.concat_list(
            pl.when(is_log).then(pl.lit("none")).otherwise(rule), *map(pl.lit, "abcdefghi")
        ),
        messages=pl.format("{} Product {}. {}", "id", n // 200 % PRODUCTS, pl.lit(FILLER)),
    )


def written(workspace, record, numbers, edition=0):
    schema, files = tables.schema(record), []
    for start in range(0, len(numbers), PART_ROWS):
        name = new_part_name()
        rows = columns(record, numbers[start : start + PART_ROWS], edition)
        rows = rows.with_columns(part=pl.lit(name)).to_arrow()
        data = {
            f.name: rows[f.name].cast(f.type)
            if f.name in rows.column_names
            else pa.nulls(len(rows), f.type)
            for f in schema
        }
        files.append(write_rows(workspace.warehouse.log.files, record, pa.table(data), name))
    return tuple(files)


def publish(workspace, id_, large, settings, rule="", product=""):
    with workspace.warehouse.transaction() as transaction:
        transaction.put(Recipe(id="settings", value=json.dumps({"shop": settings})))
        transaction.put(Recipe(id="rules", value=json.dumps({"rule_7": rule})))
        transaction.put(
            Product(id="p", source_id="p", title="Product 7.", variants=(), description=product)
        )
    counts = {"examples": {}, "problems": 0, "rejected": 0, "checks": ()}
    version, log = (
        Version(id=id_, created_at=datetime.now(UTC), seed=0, **counts),
        workspace.warehouse.log,
    )
    file = log.publish(Published(version, log.newest().tables | large))
    log.update(lambda head: replace(head, versions=head.versions | {id_: file}))


def diffs(workspace, rows):
    every, more = np.arange(rows), np.arange(rows, rows + rows // 50, 2)
    parts = written(workspace, Example, every)
    first = {
        "examples": Table(parts),
        "problems": Table(written(workspace, Problem, every[1::2])),
        "dialogues": Table(written(workspace, Dialogue, every[::2])),
    }
    publish(workspace, "first", first, {"name": "A"})

    edited = every[(every % 2 == 1) & (every // 2 % RULES == 7) | (every // 200 % PRODUCTS == 7)]
    gone = {"part": [parts[n // PART_ROWS].name for n in edited], "id": hashed(edited, 1).to_list()}
    removal = write_rows(workspace.warehouse.log.files, Example, pa.table(gone))
    new = written(workspace, Example, edited, 1) + written(workspace, Example, more)
    dialogues = Table(first["dialogues"].parts + written(workspace, Dialogue, more))
    usual = first | {"examples": Table(parts + new, (removal,)), "dialogues": dialogues}
    publish(workspace, "logs-rule-product", usual, {"name": "A"}, "edited", "edited")

    anew = first | {"examples": Table(written(workspace, Example, every, 2))}
    publish(workspace, "every-row", anew, {"name": "B"}, "edited")
    for name in ("logs-rule-product", "every-row"):
        began, used = time.perf_counter(), cpu_of_children()
        found = run(workspace, "diff", "first", name)
        seconds, used = time.perf_counter() - began, cpu_of_children() - used
        causes = {c["name"] or c["kind"]: c["added"] + c["changed"] for c in found["causes"]}
        print(f"{name}: {seconds:.1f} s, {used:.1f} CPU-s; {causes}")


def disk(workspace, logs, *others):
    lines = Path(logs).read_text(encoding="utf-8").splitlines(keepends=True)
    for kind, path in zip(("catalog", "policies"), others, strict=False):
        run(workspace, "ingest", kind, path)
    sizes, cut = [], len(lines) - len(lines) // 101
    for name, own in (("old.jsonl", lines[:cut]), ("new.jsonl", lines[cut:])):
        (path := workspace.inbox("logs") / name).write_text("".join(own), encoding="utf-8")
        run(workspace, "ingest", "logs", path)
        run(workspace, "build", "--problems", "0")
        sizes.append(workspace.warehouse.log.files.total_size())
    growth = sizes[1] / sizes[0] - 1
    print(f"{cut:,} dialogues: {sizes[0]:,} bytes. {len(lines) - cut} more: +{growth:.2%}")


def run(workspace, *arguments):
    command = [sys.executable, "-m", "shopcorpus", "-C", workspace.root, *arguments, "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def cpu_of_children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


if __name__ == "__main__":
    what, *arguments = sys.argv[1:] or ["diff"]
    with tempfile.TemporaryDirectory() as folder:
        made = Workspace.create(Path(folder))
        if what == "diff":
            diffs(made, int(arguments[0]) if arguments else 1_000_000)
        else:
            disk(made, *arguments)
