import re
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from shopcorpus.errors import InputError
from shopcorpus.host.opening import open_workspace
from shopcorpus.versions.gc import collect
from shopcorpus.versions.verify import verify
from shopcorpus.warehouse.bucket.moving import pull, push
from shopcorpus.warehouse.workspace import STORES, Workspace
from tests.warehouse.bucket.hosts import (
    add_chats,
    add_model,
    contents,
    ids,
    promotion,
    publish,
    stored,
    write,
)


@pytest.fixture
def filled(workspace):
    write(workspace, "a")
    publish(workspace, "a1")
    add_model(workspace, "sft-1")
    add_model(workspace, "empty", b"")
    workspace.promotions.add(promotion("sft-1"))
    return workspace


def test_a_workspace_moves_there_and_back_with_nothing_lost(site, filled, shopcorpus):
    root, before = filled.root, contents(filled.root, *STORES)
    with pytest.raises(InputError, match="storage push"):
        Workspace.open(site.point(root).root)
    assert shopcorpus(root, "storage", "push", "--json").json["files"] == len(before)
    assert contents(root, *STORES) == {}
    assert before.items() <= stored(site).items()
    assert push(site.point(root)).files == 0

    with pytest.raises(InputError, match="storage pull"):
        Workspace.open(site.point(root, url="").root)
    write(site.host(), "b")
    assert "Empty storage.url" in shopcorpus(site.point(root).root, "storage", "pull").stdout
    back = Workspace.open(site.point(root, url="").root)
    assert before.items() <= contents(root, *STORES).items()
    assert ids(back) == ["a", "b"]
    assert verify(back).ok


@pytest.mark.parametrize("then", [push, pull])
def test_an_interrupted_move_is_finished_or_taken_back(site, filled, gateway, then):
    before = contents(filled.root, *STORES)
    gateway.fault = lambda request, _: "/models/sft-1/" in request.path and (400, [], b"")
    with pytest.raises(InputError, match="Cannot use"):
        push(site.point(filled.root, endpoint=gateway.endpoint))
    assert contents(filled.root, *STORES) == before
    with pytest.raises(InputError, match="being moved"):
        site.host()
    then(site.point(filled.root))
    if then is push:
        pull(filled := site.host())
    assert contents(filled.root, *STORES) == before


def test_a_linked_model_is_moved_and_its_own_folder_left_alone(site, filled, tmp_path):
    (link := filled.root / "models" / "sft-1").rename(tmp_path / "big-disk")
    link.symlink_to(tmp_path / "big-disk")
    folder = site.move(filled).models.locate("sft-1")
    assert contents(Path(folder), ".") == contents(tmp_path / "big-disk", ".") != {}


def test_a_push_deletes_nothing_that_it_did_not_send(site, filled):
    (own := filled.root / "models" / "sft-1" / ".gitattributes").write_text("the owner's")
    site.move(filled)
    assert own.read_text() == "the owner's"
    assert not (filled.root / "models" / "empty").exists()


def test_the_objects_that_stand_for_folders_are_passed_over(site, filled, gateway):
    """Amazon's console makes one for a new folder, and some tools for each folder they copy."""
    top, before = site.bucket.url.rpartition("/")[2], contents(filled.root, *STORES)

    def with_folders(request, forward):
        query = parse_qs(urlsplit(request.path).query)
        if "list-type" not in query:
            return None
        status, _, page = forward()
        (prefix,), text = query["prefix"], page.decode()
        keys = re.findall(r"<Key>(.*?)</Key>", text)
        folders = {key[: slash.end()] for key in keys for slash in re.finditer("/", key)}
        marks = "".join(
            f"<Contents><Key>{folder}</Key><LastModified>2020-01-01T00:00:00.000Z</LastModified>"
            '<ETag>"0"</ETag><Size>0</Size></Contents>'
            for folder in {f"{top}/", *folders, *[prefix] * ("<CommonPrefixes>" in text)}
            if folder.startswith(prefix)
        )
        start = re.search("<Contents>|</ListBucketResult>", text).start()
        return status, [], (text[:start] + marks + text[start:]).encode()

    gateway.fault = with_folders
    push(site.point(filled.root, endpoint=gateway.endpoint))
    pull(other := site.host(endpoint=gateway.endpoint))
    assert contents(other.root, *STORES) == before
    collect(first := open_workspace(filled.root))
    assert ids(first) == ["a"]


def test_two_workspaces_are_never_mixed(site, first, tmp_path, monkeypatch):
    add_chats(first)
    before, url = stored(site), site.bucket.url
    write(second := Workspace.create(tmp_path / "second"), "theirs")
    for move in (push, pull):
        with pytest.raises(InputError, match=r"not empty|data of its own"):
            move(site.point(second.root))
    push(site.point(second.root, url=f"{url}-2"))
    with pytest.raises(InputError, match="another workspace"):
        site.host("second")
    with pytest.raises(InputError, match="storage pull"):
        push(site.point(second.root, url=f"{url}-3"))
    monkeypatch.setenv("SHOPCORPUS_KEY", "another")
    with pytest.raises(InputError, match="another key"):
        site.host()
    assert stored(site) == before
