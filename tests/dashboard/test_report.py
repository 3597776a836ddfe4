import pytest
from selectolax.lexbor import LexborHTMLParser

from shopcorpus.dashboard import report
from shopcorpus.dashboard.report import write_report
from shopcorpus.errors import InputError


def test_a_report_is_bounded_whole_and_has_no_forms(shop, tmp_path, monkeypatch):
    monkeypatch.setitem(report._MOST, "example", (3, {"id"}))
    monkeypatch.setitem(report._MOST, "check", (3, {"id"}))
    written, files = write_report(shop, tmp_path), list(tmp_path.glob("*.html"))
    assert written == len(files)
    kinds = [file.stem.partition("-")[0] for file in files]
    assert kinds.count("example") == 3
    assert {"index", "quality", "diff", "change", "model", "evaluation", "episode"} <= {*kinds}
    assert "dialogue" not in kinds
    for file in files:
        page = LexborHTMLParser(file.read_text(encoding="utf-8"))
        assert "redacted customer text" in page.css_first(".notice").text()
        assert not page.css("form")
        for node in page.css("[href], [src]"):
            target = (node.attributes.get("href") or node.attributes["src"]).partition("#")[0]
            assert not target or (tmp_path / target).is_file(), (file.name, target)


def test_a_new_report_takes_the_place_of_the_old_and_of_nothing_else(workspace, tmp_path):
    folder = tmp_path / "report"
    write_report(workspace, folder)
    (old := folder / "example-1.html").touch()
    with (folder / report._MARK).open("a") as mark:
        mark.write("\nexample-1.html")
    (theirs := folder / "notes.html").touch()
    write_report(workspace, folder)
    assert (old.exists(), theirs.exists()) == (False, True)


def test_a_folder_that_holds_something_else_is_refused(workspace):
    for taken in (workspace.root, workspace.root / "shopcorpus.toml"):
        with pytest.raises(InputError, match="neither empty nor an earlier report"):
            write_report(workspace, taken)
