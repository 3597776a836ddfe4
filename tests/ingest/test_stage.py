import gzip
import json
import zipfile
from datetime import UTC, date, datetime
from random import Random

import openpyxl
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from shopcorpus.errors import InputError
from shopcorpus.ingest.containers import streams
from shopcorpus.ingest.reader import ReadOptions
from shopcorpus.ingest.screening import Filter, screen
from shopcorpus.ingest.stage import ingest, preview
from shopcorpus.schemas.catalog import Product, Variant
from shopcorpus.schemas.conversation import Dialogue, Message
from shopcorpus.schemas.row import Reject
from shopcorpus.warehouse.workspace import Workspace


def chat(id_, text="Where is my parcel?", **fields):
    messages = [{"role": "user", "content": text}, {"role": "assistant", "content": "On its way."}]
    return json.dumps({"id": id_, "messages": messages, **fields}).encode() + b"\n"


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def contents(workspace):
    return {path: path.read_bytes() for path in workspace.root.rglob("*") if path.is_file()}


def test_folders_globs_and_archives_are_all_read(workspace, tmp_path):
    write(tmp_path / "in" / "deep" / "a.jsonl", chat("a"))
    write(tmp_path / "b[1].jsonl.gz", gzip.compress(chat("b")))
    write(tmp_path / "week-1.log", chat("c"))
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("../../d.jsonl", chat("d"))
        archive.writestr("more/e.jsonl.gz", gzip.compress(chat("e")))
        archive.writestr("__MACOSX/._d.jsonl", b"\0\5\26\7")
    paths = [tmp_path / name for name in ("in", "b[1].jsonl.gz", "week-*.log", "all.zip", "in")]
    assert ingest(workspace, "logs", paths).accepted == 5
    sources = [row.source for row in workspace.warehouse.head().rows(Dialogue)]
    assert sources == ["a.jsonl", "b[1].jsonl", "week-1.log", "d.jsonl", "e.jsonl"]
    assert not (tmp_path.parent.parent / "d.jsonl").exists()


def test_each_sheet_of_a_workbook_is_tried(workspace, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Exported on Monday"])
    sheet = book.create_sheet("FAQ")
    sheet.append(["Question", "Answer"])
    sheet.append(["Do you ship abroad?", "Yes."])
    book.save(tmp_path / "help.xlsx")
    report = ingest(workspace, "policies", [tmp_path / "help.xlsx"])
    assert (report.accepted, len(report.skipped)) == (1, 1)


def test_stray_files_in_a_folder_are_skipped_by_name(workspace, caplog):
    strays = {"LICENSE": b"MIT", ".DS_Store": b"\0\0", "a.png": b"\x89PNG\0\0\0\1", "b.csv": b""}
    strays |= {"broken.zip": b"PK\3\4 and no more", "other.csv": b"x,y\n1,2\n"}
    for name, data in {**strays, "chats.jsonl": chat("a")}.items():
        write(workspace.inbox("logs") / name, data)
    report = ingest(workspace, "logs", [workspace.inbox("logs")])
    assert (report.accepted, report.rejected) == (1, 0)
    assert [name for name in strays if name not in "".join(report.skipped)] == []
    assert "Skipped" in caplog.text


def test_an_empty_inbox_gives_a_report_of_nothing(workspace):
    report = ingest(workspace, "orders", [workspace.inbox("orders")])
    assert (report.accepted, report.rejected) == (0, 0)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("absent.jsonl", None, "no such file"),
        ("empty.jsonl", b"\xef\xbb\xbf\n", "is empty"),
        ("none.json", b"[]", "holds no records"),
        ("noise.jsonl", b"one\ntwo\n", "could be read. Line 1: malformed JSON"),
        ("other.json", b'{"weather": "fine"}', "--format"),
        ("photo.jpg", b"\xff\xd8\xff\xe0\0\x10JFIF\0\1\1\0\0\1\0\1\0\0", "not a kind of file"),
        ("cut.jsonl.gz", b"\x1f\x8b\x08\0", "damaged"),
        ("cut.xlsx", b"PK\3\4xl/", "damaged"),
        ("cut.parquet", b"PAR1\x15\4", "damaged"),
    ],
)
def test_a_named_file_that_cannot_be_read_says_why(workspace, tmp_path, name, data, message):
    if data is not None:
        write(tmp_path / name, data)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        ingest(workspace, "logs", [tmp_path / name])


def test_a_download_that_broke_off_keeps_what_arrived(workspace, tmp_path):
    packed = gzip.compress(b"".join(chat(n) for n in range(500)))
    report = ingest(workspace, "logs", [write(tmp_path / "a.jsonl.gz", packed[: len(packed) // 2])])
    [reject] = workspace.warehouse.head().rows(Reject)
    assert 100 < report.accepted == reject.line - 1
    assert "cut short" in reject.reason


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.zip"])
def test_a_file_that_unpacks_past_the_limit_is_refused(workspace, tmp_path, monkeypatch, name):
    monkeypatch.setattr(streams, "MAX_DOCUMENT", 2**20)
    data = chat("a") + b" " * 2**23
    write(tmp_path / "a.jsonl.gz", gzip.compress(data))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.jsonl", data)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        ingest(workspace, "logs", [tmp_path / name])


def test_only_the_first_reasons_are_printed_and_all_are_stored(workspace, tmp_path, caplog):
    paths = [write(tmp_path / f / "a.jsonl", chat(f) + f"{f}\n".encode() * 10) for f in "xy"]
    assert ingest(workspace, "logs", paths).rejected == 20
    assert workspace.warehouse.head().count(Reject) == 20
    assert caplog.text.count("malformed JSON") == 5
    assert "Rejected 15 more" in caplog.text


def test_a_dry_run_shows_redacted_records_and_writes_nothing(workspace, tmp_path):
    path = write(tmp_path / "a.jsonl", chat("a", "Mail me at ann.lee@mailbox.org"))
    before = contents(workspace)
    [found] = preview(workspace, "logs", [path], ReadOptions()).formats
    assert found.files[0].container == "json, utf-8"
    assert found.records[0].messages[0].content.startswith("Mail me at")
    assert "ann.lee" not in repr(found)
    assert contents(workspace) == before


def test_filtered_dialogues_are_counted_and_their_text_is_not_kept(workspace, tmp_path):
    path = write(tmp_path / "a.jsonl", chat("a"))
    report = ingest(workspace, "logs", [path], only=Filter(brands=("Kettle",)))
    [reject] = workspace.warehouse.head().rows(Reject)
    assert (report.accepted, report.rejected, report.filtered) == (0, 1, 1)
    assert (reject.stage, reject.text) == ("filter", "")


@pytest.mark.parametrize(
    ("only", "kept"),
    [
        (Filter(brands=("other", "KETTLE"), channels=("chat",)), True),
        (Filter(channels=("email",)), False),
        (Filter(since=date(2025, 3, 4), until=date(2025, 3, 4)), True),
        (Filter(since=date(2025, 3, 5)), False),
        (Filter(until=date(2025, 3, 3)), False),
    ],
)
def test_filters_ignore_case_and_include_both_end_days(only, kept):
    message = Message("user", "Hi", time=datetime(2025, 3, 4, 23, 59, tzinfo=UTC))
    row = Dialogue(id="a", source_id="a", messages=(message,), brand="Kettle", channel="Chat")
    assert (screen(row, only, b"key") is row) == kept


def test_rows_that_cannot_be_stored_are_rejects():
    variant = Variant(id="v", source_id="v", currency="USD", available=True, stock=2**63 - 1)
    product = Product(id="p", source_id="p", title="Mug", variants=(variant,))
    rows = {
        "64 bits": replace(product, variants=(replace(variant, stock=2**63),)),
        "surrogate": replace(product, title="\ud83d"),
        "no messages": Dialogue(id="d", source_id="d", messages=(Message("user", " "),)),
    }
    assert screen(product, Filter(), b"key") is product
    for cause, row in rows.items():
        assert cause in screen(row, Filter(), b"key").reason


JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(st.characters()) | st.just("user"),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["id", "messages", "role", "content"]), inner)
    ),
    max_leaves=8,
)
LINES = st.one_of(
    st.builds(chat, st.integers(0, 3), st.text(st.characters()), customer_id=JSON),
    st.builds(lambda value: json.dumps(value).encode(), JSON),
    st.builds(lambda end: chat("cut")[:end], st.integers(1, 60)),
    st.binary(min_size=1).map(lambda noise: b"x" + noise.translate(None, b"\r\n\0")),
)


@settings(max_examples=25)
@given(st.lists(LINES, max_size=12))
def test_every_line_is_accepted_or_rejected_and_a_rerun_writes_nothing(tmp_path_factory, lines):
    workspace = Workspace.create(tmp_path_factory.mktemp("any"))
    data = b"\n".join([*map(bytes.strip, lines), chat("last")])
    path = write(workspace.inbox("logs") / "a.jsonl", data)
    report = ingest(workspace, "logs", [path])
    assert report.accepted + report.rejected == len(lines) + 1
    assert workspace.warehouse.head().count(Reject) == report.rejected
    assert workspace.warehouse.head().count(Dialogue) == report.added >= 1
    before = contents(workspace)
    again = ingest(workspace, "logs", [path])
    assert (again.accepted, again.rejected) == (report.accepted, report.rejected)
    assert contents(workspace) == before


@pytest.mark.parametrize("seed", range(5))
def test_planted_details_reach_no_file_and_no_terminal(workspace, tmp_path, caplog, seed):
    random = Random(seed)
    name = random.choice(["Odalys Quintero", "Tobiah Wrexford", "Marisol Okonkwo"])
    email = f"{name.split()[0].lower()}{random.randrange(10**4)}@mailbox.org"
    phone = f"(415) 626-{random.randrange(1000, 10**4)}"
    mobile = f"139{random.randrange(10**7, 10**8)}"
    card = random.choice(["4111 1111 1111 1111", "5500005555555559"])
    text = f"My name is {name}.\n{email}, {phone}, card {card}. 我叫欧阳明，电话{mobile}"
    lines = [
        chat("good", text, customer_id=email),
        chat("good", f"Another chat with that id. {text}", customer_id="other"),
        chat("cut", text)[:-30] + b"\n",
        chat("bytes", text).replace(b"way", b"\xff").replace(b"My", "😀 My".encode()),
        chat("role", text).replace(b"assistant", email.encode()),
        chat("shape", messages=text),
    ]
    report = ingest(workspace, "logs", [write(tmp_path / "a.jsonl", b"".join(lines))])
    assert (report.accepted, report.rejected) == (1, 5)
    stored = caplog.text + "".join(
        str(pq.read_table(path).to_pylist()) if path.suffix == ".parquet" else data.decode()
        for path, data in contents(workspace).items()
    )
    assert "My name is" in stored
    planted = [*name.split(), email, phone[-8:], mobile, card, "欧阳明", "u6b27"]
    assert [detail for detail in planted if detail in stored] == []


@pytest.mark.parametrize(("price", "warns"), [("€59", True), ("$59", False), ("59", False)])
def test_a_catalog_in_another_currency_than_the_shops_is_pointed_out(
    workspace, tmp_path, caplog, price, warns
):
    path = write(tmp_path / "products.csv", f"title,price\n保温杯,{price}\n".encode())
    assert ingest(workspace, "catalog", [path]).accepted == 1
    assert ("in EUR, but shop.currency is USD" in caplog.text) == warns
