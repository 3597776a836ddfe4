import os
from unittest.mock import patch

import pytest

from shopcorpus.flows import configure_prefect

SERVER, CLIENT = "PREFECT_SERVER_API_AUTH_STRING", "PREFECT_API_AUTH_STRING"
HERE = "http://127.0.0.1:4200/api"


def configured(root, **variables):
    with patch.dict(os.environ, variables, clear=True):
        configure_prefect(root)
        return os.environ.get(SERVER), os.environ.get(CLIENT)


def test_a_temporary_server_gets_the_workspaces_own_lasting_password(tmp_path):
    first = configured(tmp_path)
    kept = (file := tmp_path / ".prefect" / "password").read_text().strip()
    assert first == configured(tmp_path) == (kept, kept) != configured(tmp_path / "other")
    assert [path.stat().st_mode & 0o777 for path in (file, file.parent)] == [0o600, 0o700]


@pytest.mark.parametrize("name", [SERVER, CLIENT])
def test_the_users_own_password_serves_both_sides(tmp_path, name):
    assert configured(tmp_path, **{name: "me:mine"}) == ("me:mine", "me:mine")
    assert not (tmp_path / ".prefect" / "password").exists()


def test_the_password_goes_to_no_other_machine_and_displaces_no_other(tmp_path):
    kept, _ = configured(tmp_path)
    assert configured(tmp_path, PREFECT_API_URL=HERE) == (None, kept)
    assert configured(tmp_path, PREFECT_API_URL="https://prefect.invalid/api") == (None, None)
    assert configured(tmp_path, PREFECT_API_URL="http://[::1") == (None, None)
    assert configured(tmp_path, PREFECT_API_URL=HERE, PREFECT_API_KEY="key") == (None, None)
    assert configured(tmp_path, PREFECT_API_URL=HERE, **{CLIENT: "me:mine"}) == (None, "me:mine")
