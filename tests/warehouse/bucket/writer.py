"""Commits one document at a time when told to start, and prints the id of each that is in."""

import sys
from pathlib import Path

from shopcorpus.schemas.catalog import Document
from shopcorpus.warehouse.workspace import Workspace

root, name, amount = sys.argv[1:]
warehouse = Workspace.open(Path(root)).warehouse
print("ready", flush=True)
sys.stdin.readline()
with warehouse.writing():
    for number in range(int(amount)):
        with warehouse.transaction() as transaction:
            transaction.put(Document(id=f"{name}-{number}", title="title", text="text"))
        print(f"{name}-{number}", flush=True)
