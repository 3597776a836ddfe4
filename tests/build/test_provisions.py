import pytest

from shopcorpus.build.provisions import provisions
from shopcorpus.errors import InputError


def test_an_extra_file_must_exist(workspace):
    with pytest.raises(InputError, match="does not exist"):
        provisions(workspace.overridden("cluster", files=("absent",)))


@pytest.mark.parametrize(
    "name",
    [".", "..", "secret.key", "shopcorpus.toml", "inbox", "inbox/logs/a.csv", "own", "../exports"],
)
def test_extra_files_cannot_hold_the_key_the_settings_or_raw_exports(workspace, tmp_path, name):
    (workspace.root / "secret.key").write_text("key")
    (workspace.inbox("logs") / "a.csv").write_text("raw")
    (workspace.root / "own").mkdir()
    (workspace.root / "own" / "link").symlink_to(workspace.root / "secret.key")
    workspace.inbox("orders").rename(tmp_path / "exports")
    workspace.inbox("orders").symlink_to(tmp_path / "exports")
    with pytest.raises(InputError, match="no key, settings or raw exports"):
        provisions(workspace.overridden("cluster", files=(name,)))
