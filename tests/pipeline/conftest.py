import gzip
import io
import sqlite3
import zipfile
from contextlib import closing
from datetime import UTC, datetime

import pyarrow.parquet as pq
import pytest

from shopcorpus.schemas.model import ModelRecord, Training
from shopcorpus.warehouse import models


@pytest.fixture(scope="session")
def add_model():
    """Record a model as `train` does, without weights."""

    def add(workspace, name, rows, version="latest", parent=None):
        (weights := workspace.root / "models" / ".weights").mkdir(parents=True)
        record = ModelRecord(
            format=models.FORMAT,
            name=name,
            created_at=datetime.now(UTC),
            version=workspace.warehouse.version(version).id,
            parent=parent,
            settings=workspace.config.train,
            training=Training(device="cpu", examples=len(rows), tokens=0, seconds=0),
        )
        workspace.models.add(weights, record, rows)

    return add


@pytest.fixture(scope="session")
def traces():
    """Which of some texts are in which file under a folder, packed or not, by outside means."""

    def unpacked(data):
        yield data
        if data[:2] == b"\x1f\x8b":
            yield from unpacked(gzip.decompress(data))
        elif data[:4] == b"PAR1" == data[-4:]:
            yield str(pq.read_table(io.BytesIO(data)).to_pylist()).encode()
        elif data[:2] == b"PK":
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                for name in archive.namelist():
                    yield from unpacked(archive.read(name))
        elif data[:2] == b"\xff\xfe":
            yield data.decode("utf-16").encode()

    def search(root, texts):
        found = set()
        for path in (path for path in root.rglob("*") if path.is_file()):
            name = str(path.relative_to(root))
            contents = [name.encode(), *unpacked(path.read_bytes())]
            if path.suffix in (".sqlite", ".db"):
                with closing(sqlite3.connect(path)) as db:
                    contents.append("".join(db.iterdump()).encode())
            everything = b"\n".join(contents).lower()
            found |= {(name, text) for text in texts if text.lower().encode() in everything}
        return found

    return search
