"""What a bucket costs: a commit, a read of the head, and a model's way there and back.

    python benchmarks/bucket.py s3://BUCKET/FOLDER ENDPOINT [MEGABYTES]

It needs the AWS_* keys. It works in a new folder below that one, and deletes it afterwards.
"""

import os
import resource
import sys
import time
import uuid
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from shopcorpus.schemas.catalog import Document
from shopcorpus.warehouse.bucket.files import BucketFiles, connect
from shopcorpus.warehouse.bucket.moving import push
from shopcorpus.warehouse.workspace import CONFIG_FILE, Workspace

ROUNDS = 30


@contextmanager
def measured(what: str, times: int = 1):
    wall, cpu = time.monotonic(), time.process_time()
    yield
    wall, cpu = ((time.monotonic() - wall) / times, (time.process_time() - cpu) / times)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(f"{what}: {wall:.3f} s, {cpu:.3f} CPU-s, peak so far {peak:.0f} MB")


def commit(workspace: Workspace, id_: str) -> None:
    with workspace.warehouse.transaction() as transaction:
        transaction.put(Document(id=id_, title="title", text="text"))


def measure(workspace: Workspace, megabytes: int) -> None:
    commit(workspace, "first")  # Which pays for the imports.
    with measured("a commit of one row", ROUNDS):
        for number in range(ROUNDS):
            commit(workspace, str(number))
    with measured("the head", ROUNDS):
        for _ in range(ROUNDS):
            workspace.warehouse.head()
    (draft := workspace.root / "draft").mkdir()
    (draft / "mark").touch()
    with (draft / "weights").open("wb") as file:
        file.writelines(os.urandom(10**6) for _ in range(megabytes))
    ours, theirs = (
        BucketFiles(workspace.config.storage, workspace.root / n, "models") for n in "ab"
    )
    with measured(f"{megabytes} MB up"):
        ours.add_folder("model", draft, "mark")
    with measured(f"{megabytes} MB down"):
        theirs.find("model/*")


def main(url: str, endpoint: str, megabytes: str = "540") -> None:
    with TemporaryDirectory() as folder:
        settings = f'url = "{url.rstrip("/")}/{uuid.uuid4().hex}"\nendpoint = "{endpoint}"'
        Path(folder, CONFIG_FILE).write_text(f"[storage]\n{settings}")
        push(workspace := Workspace.unattached(Path(folder)))
        try:
            measure(workspace, int(megabytes))
        finally:
            bucket, _ = connect(workspace.config.storage)
            for key in bucket.objects():
                bucket.delete(key)


if __name__ == "__main__":
    main(*sys.argv[1:])
