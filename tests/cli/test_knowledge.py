import json
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from click.testing import CliRunner

from shopcorpus.cli import cli
from shopcorpus.errors import InputError
from shopcorpus.schemas.catalog import Document


@pytest.fixture
def search(workspace):
    (workspace.root / "shopcorpus.toml").write_text('[knowledge]\nembedding_model = ""')
    policies = [
        ("returns.md", "Refunds for 60 days.", date(2024, 1, 1)),
        ("returns.md", "Refunds for 30 days.", None),
        ("shipping.md", "Delivery takes five days.", None),
    ]
    with workspace.warehouse.transaction() as transaction:
        for name, text, end in policies:
            transaction.put(Document(id=text, source=name, title=name, text=text, valid_to=end))
    command = ["-C", str(workspace.root), "knowledge", "search"]
    return lambda *arguments: CliRunner().invoke(cli, [*command, *map(str, arguments)])


def test_each_line_gets_k_sources_as_of_its_date(search, tmp_path):
    lines = [
        {"text": "refund", "x": 1},
        {"text": "refund", "date": "2023-05-01T10:00Z"},
        {"text": ""},
    ]
    (tmp_path / "q.jsonl").write_text("\ufeff" + "\n\n".join(map(json.dumps, lines)), "utf-8")
    found = json.loads(search("--queries", tmp_path / "q.jsonl", "-k", 3, "--json").stdout)
    assert [hits[0]["text"] for hits in found[:2]] == [
        "Refunds for 30 days.",
        "Refunds for 60 days.",
    ]
    for hits in found:
        assert sorted(hit["source"] for hit in hits) == ["returns.md", "rules.toml", "shipping.md"]


def test_processes_can_index_and_search_at_once(workspace, shopcorpus):
    with workspace.warehouse.transaction() as transaction:
        transaction.put(Document(id="r", source="r.md", title="Returns", text="For 30 days."))
    command = (workspace.root, "knowledge", "search", "send it back", "-k", 1, "--json")
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: shopcorpus(*command).json, range(2))
    assert first == second
    assert [hit["source"] for hit in first] == ["r.md"]


def test_a_person_gets_a_table(search):
    output = search("refund", "-k", 1, "--date", "2023-05-01").stdout
    assert "Refunds for 60 days." in output
    assert "shipping.md" not in output
    assert search().exit_code == 2


@pytest.mark.parametrize(
    "line", [b"{", b'{"query": "a"}', b'{"text": "a", "date": "May"}', b"\xff"]
)
def test_a_bad_line_is_named(search, tmp_path, line):
    (tmp_path / "q.jsonl").write_bytes(b'{"text": "fine"}\n' + line)
    error = search("--queries", tmp_path / "q.jsonl").exception
    assert isinstance(error, InputError)
    assert "q.jsonl, line 2" in str(error)
