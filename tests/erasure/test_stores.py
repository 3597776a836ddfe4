from shopcorpus.erasure import erase
from shopcorpus.warehouse.workspace import REPORT_MARK


def test_a_static_dashboard_in_the_workspace_loses_its_pages_and_nothing_else(workspace, chat):
    (workspace.inbox("logs") / "chats.jsonl").write_text(chat("a", "c-1", "Hi", "Hello"))
    (folder := workspace.root / "report").mkdir()
    for name, text in {REPORT_MARK: "index.html", "index.html": "Hi", "mine.txt": "Notes"}.items():
        (folder / name).write_text(text)
    assert erase(workspace, "c-1", preview=True).reports == ("report",)
    assert (folder / "index.html").exists()
    erase(workspace, "c-1")
    assert {path.name for path in folder.iterdir()} == {REPORT_MARK, "mine.txt"}
