"""What the tests do to a workspace in a bucket, and ask of it."""

import io
import json
from datetime import UTC, datetime

import pyarrow.parquet as pq

from shopcorpus.ingest.stage import ingest
from shopcorpus.schemas.catalog import Document
from shopcorpus.schemas.config import TrainConfig
from shopcorpus.schemas.corpus import Example, Version
from shopcorpus.schemas.evaluation import Decision
from shopcorpus.schemas.model import ModelRecord, Plan, Training

WORDS = "My marmalade zeppelin arrived with a torn envelope"
PLAN = Plan(1, "sft", "v1", "base", "data", 1, TrainConfig())


def write(workspace, id_):
    with workspace.warehouse.transaction() as transaction:
        transaction.put(Document(id=id_, title="title", text="text"))


def ids(workspace):
    return sorted(row.id for row in workspace.warehouse.head().rows(Document))


def publish(workspace, id_):
    with workspace.warehouse.transaction() as transaction:
        transaction.replace(Example)
        transaction.put(Example(id=id_, origin="log", split="train", messages=()))
        counts = {"examples": {}, "problems": 0, "rejected": 0, "checks": ()}
        transaction.publish(Version(id=id_, created_at=datetime.now(UTC), seed=0, **counts))


def add_model(workspace, name, weights=b"weights", file="model.safetensors"):
    (folder := workspace.models.workbench / name / "model").mkdir(parents=True, exist_ok=True)
    (folder / file).write_bytes(weights)
    record = ModelRecord(
        format=1,
        name=name,
        created_at=datetime.now(UTC),
        version="v1",
        settings=TrainConfig(),
        training=Training(device="cpu", examples=1, tokens=1, seconds=1),
    )
    workspace.models.add(folder, record, ["row"])


def promotion(model):
    now = datetime.now(UTC)
    return Decision(
        number=1, created_at=now, outcome="promoted", model=model, incumbent=None, reasons=()
    )


def contents(root, *folders):
    paths = (path for folder in folders for path in (root / folder).rglob("*.*"))
    return {str(p.relative_to(root)): p.read_bytes() for p in paths if p.is_file()}


def stored(site):
    return {key: site.bucket.get(key) for key in site.bucket.objects() if "leases/" not in key}


def saying(files, words):
    def text(name, data):
        is_table = name.endswith(".parquet")
        return str(pq.read_table(io.BytesIO(data)).to_pylist() if is_table else data)

    return [name for name, data in files.items() if words in text(name, data)]


def add_chats(workspace):
    said = {"c-1": WORDS, "c-2": "Where is my tent?"}
    chats = (
        {"id": f"d{c}", "customer_id": c, "messages": [{"role": "user", "content": text}]}
        for c, text in said.items()
    )
    (path := workspace.inbox("logs") / "chats.jsonl").write_text("\n".join(map(json.dumps, chats)))
    ingest(workspace, "logs", [path])
