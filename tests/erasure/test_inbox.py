import csv
import gzip
import io
import json
import shutil
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook, load_workbook
from openpyxl.chart import BarChart

from shopcorpus.erasure import erase
from shopcorpus.erasure.pool import PERSONAL, read_folder
from shopcorpus.errors import InputError
from shopcorpus.ingest.reader import ReadOptions, readers
from shopcorpus.ingest.stage import ingest
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.orders import Order
from shopcorpus.versions.verify import verify
from shopcorpus.warehouse.workspace import Workspace

FIXTURES = Path(__file__).parents[1] / "ingest" / "fixtures"
SECRET = "a marmalade zeppelin ate my parcel"
HEADER = ["conversation_id", "customer_id", "role", "text"]
ROWS = [
    ["1", "7", "customer", f"Café news:\n{SECRET}"],
    ["1", "", "agent", "Sorry to hear about the zeppelin."],
    ["7", "1", "customer", "Is the café open? I need 7"],
    ["7", "", "agent", "7"],
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def stored(workspace):
    head = workspace.warehouse.head()
    return {row.id: row.content_hash() for record in PERSONAL for row in head.rows(record)}


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (kind, name)
        for kind in ("logs", "orders")
        for name in readers(kind)
        if name not in ("shipments", "prestashop")
    ],
)
def test_every_format_loses_one_customer_and_no_other_row(workspace, tmp_path, traces, kind, name):
    shutil.copytree(FIXTURES / kind / name, workspace.inbox(kind), dirs_exist_ok=True)
    ingest(workspace, kind, [workspace.inbox(kind)])
    record = Dialogue if kind == "logs" else Order
    raw = [
        row
        for row in read_folder(workspace, kind, workspace.inbox(kind))[1]
        if isinstance(row, record)
    ]
    row = next((row for row in raw if row.customer_id), raw[0])
    before = stored(workspace)
    assert erase(workspace, row.customer_id or row.id).status == "erased"
    assert len(stored(workspace)) < len(before)
    fresh = Workspace.create(tmp_path / "fresh")
    ingest(fresh, kind, [workspace.inbox(kind)])
    assert stored(fresh) == stored(workspace)
    said = [m.content for m in getattr(row, "messages", ()) if m.role == "user"]
    assert traces(workspace.root, [text for text in said if len(text) > 25]) == set()


def as_csv(rows, encoding="utf-8", **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue().encode(encoding)


def as_workbook():
    book = Workbook()
    for row in (HEADER, *ROWS):
        book.active.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


def as_parquet():
    pq.write_table(pa.Table.from_pylist(RECORDS), data := io.BytesIO())
    return data.getvalue()


def as_archive():
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("march/chats.csv", as_csv([HEADER, *ROWS]))
        archive.writestr("README", "An export.")
    return data.getvalue()


CONTAINERS = {
    "chats.csv": lambda: as_csv([HEADER, *ROWS], "cp1252", delimiter=";"),
    "chats.tsv": lambda: as_csv([HEADER, *ROWS], "utf-16", delimiter="\t"),
    "chats.json": lambda: json.dumps(RECORDS).encode(),
    "pretty.json": lambda: json.dumps(RECORDS, indent=1).encode(),
    "cut.json": lambda: json.dumps([*RECORDS, RECORDS[0]], indent=1).encode()[:-9],
    "chats.jsonl.gz": lambda: gzip.compress("\r\n".join(map(json.dumps, RECORDS)).encode()),
    "chats.xlsx": as_workbook,
    "chats.parquet": as_parquet,
    "chats.zip": as_archive,
}


@pytest.mark.parametrize("is_ingested", [True, False])
@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container_is_rewritten(workspace, traces, name, is_ingested):
    (workspace.inbox("logs") / name).write_bytes(CONTAINERS[name]())
    if is_ingested:
        ingest(workspace, "logs", [workspace.inbox("logs")])
    assert traces(workspace.root, ["zeppelin"])
    assert erase(workspace, "7").status == "erased"
    assert traces(workspace.root, ["zeppelin"]) == set()
    _, rows = read_folder(workspace, "logs", workspace.inbox("logs"))
    (left,) = (row for row in rows if isinstance(row, Dialogue))
    assert [message.content for message in left.messages] == [ROWS[2][3], "7"]


def test_a_file_that_needs_flags_to_be_read_is_rewritten_by_what_was_stored(workspace):
    rows = [[row[2][0].upper(), row[3], row[0], row[1]] for row in ROWS]
    (path := workspace.inbox("logs") / "odd.csv").write_bytes(as_csv([list("wxyz"), *rows]))
    mapping = {"role": "1", "text": "2", "dialogue": "3", "customer": "4"}
    ingest(workspace, "logs", [path], ReadOptions(mapping=mapping, agent_roles=("A",)))
    assert erase(workspace, "7").status == "erased"
    assert list(filter(None, csv.reader(io.StringIO(path.read_text()))))[1:] == rows[2:]


def test_a_database_in_the_catalog_folder_loses_them_too(workspace, traces):
    source = FIXTURES / "orders" / "tau2" / "db.json"
    shutil.copy(source, workspace.inbox("catalog"))
    ingest(workspace, "orders", [source])
    id_, user = next(iter((database := json.loads(source.read_text()))["users"].items()))
    erase(workspace, id_)
    assert traces(workspace.root, [id_, user["email"]]) == set()
    left = json.loads((workspace.inbox("catalog") / "db.json").read_text())
    assert left["users"].keys() == database["users"].keys() - {id_}
    assert left.get("products") == database.get("products")


def test_a_file_that_cannot_be_rewritten_is_left_and_the_erasure_stays_unfinished(
    workspace, chat, shopcorpus
):
    address = "ana.voss@postbox.org"
    (workspace.inbox("logs") / "chats.jsonl").write_text(chat("a", address, "Hi", "Hello"))
    (prose := workspace.inbox("logs") / "call.md").write_text(f"Rang {address}, then Bo.")
    result = shopcorpus(workspace.root, "erase", "--customer", address, "--yes", status=1)
    assert "NOT finished" in result.stdout
    assert "inbox/logs/call.md" in result.stderr
    assert list(workspace.inbox("logs").iterdir()) == [prose]
    assert (verify(workspace).ok, verify(workspace).unfinished_erasures) == (False, 1)
    with pytest.raises(InputError, match="erasure is not finished"):
        ingest(workspace, "policies", [prose])
    prose.write_text("Rang Bo.")
    assert erase(workspace, address).status == "erased"
    assert verify(workspace).unfinished_erasures == 0


@pytest.mark.parametrize("extra", ["formula", "chart"])
def test_a_workbook_that_would_lose_more_than_their_rows_is_left_and_named(workspace, extra):
    book = load_workbook(io.BytesIO(as_workbook()))
    if extra == "formula":
        book.active["E4"] = "=1+1"
    else:
        book.active.add_chart(BarChart())
    book.save(path := workspace.inbox("logs") / "chats.xlsx")
    before = path.read_bytes()
    report = erase(workspace, "7")
    assert (report.status, report.blocked) == ("unfinished", ("inbox/logs/chats.xlsx",))
    assert path.read_bytes() == before
    path.unlink()
    assert erase(workspace, "7").status == "erased"


@pytest.mark.parametrize("sender", ["Maren Holt", "+44 7700 900123"])
def test_a_whatsapp_chat_goes_whole_with_its_archive(workspace, sender):
    folder = workspace.inbox("logs")
    for name in (sender, "Jonas Weber"):
        with zipfile.ZipFile(folder / f"WhatsApp Chat - {name}.zip", "w") as archive:
            lines = (f"{name}: Hi", "Kiln: Hello")
            archive.writestr("_chat.txt", "".join(f"[14/03/26, 09:12:00] {x}\n" for x in lines))
    ingest(workspace, "logs", [folder])
    erase(workspace, sender)
    assert [file.name for file in folder.iterdir()] == ["WhatsApp Chat - Jonas Weber.zip"]
    assert len(stored(workspace)) == 1
