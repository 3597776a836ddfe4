import errno
import os
from pathlib import Path

import pytest

from shopcorpus.errors import InputError
from shopcorpus.warehouse.workspace import Workspace


@pytest.fixture(autouse=True)
def no_key_variable(monkeypatch):
    monkeypatch.delenv("SHOPCORPUS_KEY")


def test_the_key_is_its_owners_alone_and_ignored_by_git(tmp_path):
    Workspace.create(tmp_path)
    assert (tmp_path / "secret.key").stat().st_mode & 0o777 == 0o600
    assert "secret.key" in (tmp_path / ".gitignore").read_text().split()


def test_creating_it_again_overwrites_nothing(tmp_path):
    key = Workspace.create(tmp_path).key
    (tmp_path / "shopcorpus.toml").write_text('[shop]\nname = "Mine"')
    again = Workspace.create(tmp_path)
    assert (again.key, again.config.shop.name) == (key, "Mine")


def test_a_lost_key_is_reported(tmp_path):
    workspace = Workspace.create(tmp_path)
    (tmp_path / "secret.key").unlink()
    with pytest.raises(InputError, match="SHOPCORPUS_KEY"):
        _ = workspace.key


FOLDERS = ["inbox", "warehouse", "index", "cache", "exports", "models", "evaluations", "promotions"]


def modes(root, names):
    return {(root / name).stat().st_mode & 0o7777 for name in names}


def test_a_new_workspaces_folders_are_its_owners_alone(tmp_path):
    assert modes(Workspace.create(tmp_path).root, FOLDERS) == {0o700}


@pytest.mark.parametrize(("before", "after"), [(0o755, 0o750), (0o2777, 0o2770), (0o555, 0o550)])
def test_opening_a_workspace_takes_access_from_others_and_no_one_else(workspace, before, after):
    names = [*FOLDERS, "media", "served", "memory", ".prefect"]
    for name in names:
        (workspace.root / name).mkdir(exist_ok=True)
        (workspace.root / name).chmod(before)
    assert modes(Workspace.open(workspace.root).root, names) == {after}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder to any group")
def test_a_group_that_drops_files_still_gets_to_its_folder(workspace):
    inbox = workspace.root / "inbox"
    os.chown(inbox / "logs", -1, 65534)
    for folder, mode in [(inbox, 0o755), (inbox / "logs", 0o775), (inbox / "orders", 0o755)]:
        folder.chmod(mode)
    Workspace.open(workspace.root)
    assert [modes(inbox, [name]) for name in (".", "logs", "orders")] == [{0o751}, {0o770}, {0o750}]


def test_a_visitor_changes_nothing(workspace, monkeypatch):
    (workspace.root / "cache").rmdir()
    (workspace.root / "warehouse").chmod(0o755)
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    Workspace.open(workspace.root)
    assert modes(workspace.root, ["warehouse"]) == {0o755}
    assert not (workspace.root / "cache").exists()


def test_a_linked_folder_is_left_as_it_is(workspace, tmp_path):
    (uploads := tmp_path / "uploads").mkdir()
    uploads.chmod(0o755)
    (workspace.root / "media").symlink_to(uploads)
    assert modes(Workspace.open(workspace.root).root, ["media"]) == {0o755}


def test_a_workspace_on_a_read_only_disk_opens(workspace, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    (workspace.root / "cache").rmdir()
    (workspace.root / "warehouse").chmod(0o755)
    for method in ("mkdir", "chmod"):
        monkeypatch.setattr(Path, method, refuse)
    assert not Workspace.open(workspace.root).warehouse.versions()
