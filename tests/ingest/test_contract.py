"""What every reader must do. A new one needs only its files in `fixtures/KIND/NAME/`."""

import gzip
import re
import zipfile
from contextlib import suppress
from pathlib import Path
from random import Random

import pytest

from shopcorpus.errors import InputError
from shopcorpus.ingest.reader import ReadOptions, readers
from shopcorpus.ingest.stage import ingest
from shopcorpus.schemas.row import Reject
from shopcorpus.warehouse.tables import INGESTED
from shopcorpus.warehouse.workspace import KINDS, Workspace

FIXTURES = Path(__file__).with_name("fixtures")
BINARY = (".docx", ".pdf", ".xlsx", ".parquet")
VALUE = re.compile(rb'(?<=: )"[^"\n]*"|\[[^][]*\]|\{[^{}]*\}|(?<=[ ,\t>])[\w.$-]+(?=[,\t\n<} ])')
AWKWARD = [
    b"",
    b"null",
    b'""',
    b"[]",
    b"{}",
    b"[null]",
    b"-1",
    b"1e999",
    b"9" * 30,
    b"NaN",
    b"\xff",
]

pytestmark = pytest.mark.parametrize(
    ("kind", "name"), [(kind, name) for kind in KINDS for name in readers(kind)]
)


@pytest.fixture
def folder(kind, name):
    assert any((FIXTURES / kind / name).glob("*")), f"add a sample in fixtures/{kind}/{name}/"
    return FIXTURES / kind / name


def hashes(workspace):
    head = workspace.warehouse.head()
    rows = (row for record in INGESTED if record is not Reject for row in head.rows(record))
    return {row.id: row.content_hash() for row in rows}


def test_its_sample_is_detected_stored_and_adds_nothing_twice(workspace, kind, name, folder):
    report = ingest(workspace, kind, [folder])
    assert (list(report.formats), report.skipped) == ([name], [])
    assert report.accepted == report.added > 0
    head = workspace.warehouse.head()
    assert head.count(Reject) == report.rejected
    names = {file.name for file in folder.iterdir()}
    assert all(row.source in names for record in INGESTED for row in head.rows(record))
    assert ingest(workspace, kind, [folder], ReadOptions(format=name)).unchanged == report.accepted
    assert workspace.warehouse.head() == head


def test_the_container_and_the_encoding_change_no_row(workspace, tmp_path, kind, folder):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        for file in folder.iterdir():
            data = file.read_bytes()
            if file.suffix not in (*BINARY, ".xml"):
                data = file.read_text("utf-8-sig").replace("\n", "\r\n").encode("utf-16")
            archive.writestr(f"export/{file.name}.gz", gzip.compress(data))
    other = Workspace.create(tmp_path / "other")
    ingest(workspace, kind, [folder])
    ingest(other, kind, [tmp_path / "export.zip"])
    assert hashes(other) == hashes(workspace)


def test_a_named_source_shares_no_id_with_another(workspace, kind, folder):
    first = ingest(workspace, kind, [folder])
    assert ingest(workspace, kind, [folder], ReadOptions(source_name="b")).added == first.added


def test_a_damaged_sample_gives_rejects_or_a_message_and_never_a_crash(
    workspace, tmp_path, kind, name, folder
):
    random, accepted = Random(name), 0
    files = sorted(folder.iterdir())
    for attempt in range(8):
        for file in files:
            (tmp_path / file.name).write_bytes(damaged(file.read_bytes(), random))
        options = ReadOptions(format=name, source_name=str(attempt))
        with suppress(InputError):
            accepted += ingest(workspace, kind, [tmp_path / f.name for f in files], options).added
    # Reading the rows back checks each against its record's types.
    assert len(hashes(workspace)) >= accepted
    assert accepted or workspace.warehouse.head().count(Reject)


def damaged(data, random):
    """With a value swapped for an awkward one, and sometimes a stretch cut out."""
    value = random.choice(list(VALUE.finditer(data)))
    data = data[: value.start()] + random.choice(AWKWARD) + data[value.end() :]
    start = random.randrange(len(data))
    return data[:start] + data[start + random.choice([0] * 5 + [40]) :]
