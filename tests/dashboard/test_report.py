import pytest
from msgspec.structs import replace
from selectolax.lexbor import LexborHTMLParser

from shopcorpus.build.stage import build
from shopcorpus.dashboard import report
from shopcorpus.dashboard.report import write_report
from shopcorpus.errors import InputError
from shopcorpus.training.export import Form
from shopcorpus.training.exporting import export


def test_a_report_is_bounded_whole_and_has_no_forms(own, tmp_path, monkeypatch):
    monkeypatch.setitem(report._MOST, "example", (3, {"id"}))
    monkeypatch.setitem(report._MOST, "check", (3, {"id"}))
    folder = tmp_path / "report"
    written, files = write_report(own, folder), list(folder.glob("*.html"))
    assert {export.folder for export in own.warehouse.head().manifest.exports} == {str(folder)}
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
            assert not target or (folder / target).is_file(), (file.name, target)


def test_a_new_report_takes_the_place_of_the_old_and_of_nothing_else(workspace, tmp_path):
    folder = tmp_path / "report"
    write_report(workspace, folder)
    (old := folder / "example-1.html").touch()
    with (folder / report.REPORT_MARK).open("a") as mark:
        mark.write("\nexample-1.html")
    (theirs := folder / "notes.html").touch()
    write_report(workspace, folder)
    assert (old.exists(), theirs.exists()) == (False, True)


def test_a_report_starts_again_if_the_versions_change_under_it(own, monkeypatch):
    def interrupted(workspace):
        if len(workspace.warehouse.versions()) == 1:
            return {"index.html": "whole"}
        workspace.warehouse.log.update(
            lambda m: replace(m, versions=dict([*m.versions.items()][:1]))
        )
        raise InputError("That version has no such example.")

    monkeypatch.setattr(report, "_pages", interrupted)
    write_report(own, own.root / "report")
    assert (own.root / "report/index.html").read_text() == "whole"


def test_a_folder_that_holds_something_else_is_refused(workspace):
    for taken in (workspace.root, workspace.root / "shopcorpus.toml"):
        with pytest.raises(InputError, match="neither empty nor an earlier report"):
            write_report(workspace, taken)


def test_no_page_or_card_repeats_an_old_versions_claim_that_nothing_is_left(own, tmp_path):
    claim = '[examples.personal]\nabout = "no personal detail is left"'
    (own.root / "checks.toml").write_text(claim)
    build(own.overridden("build", problems=10))
    write_report(own, tmp_path / "report")
    export(own, "latest", Form(), tmp_path / "out")
    pages = "".join(file.read_text("utf-8") for file in tmp_path.glob("report/*.html"))
    for text in pages, (tmp_path / "out/README.md").read_text("utf-8"):
        assert "a search for e-mail, phone, card and id patterns finds none" in text
        assert "no personal detail" not in text
