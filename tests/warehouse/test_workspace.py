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
