import socket
import subprocess
import sys
from pathlib import Path

import pytest

from shopcorpus.errors import InputError
from shopcorpus.warehouse.bucket import client
from shopcorpus.warehouse.bucket.files import connect
from shopcorpus.warehouse.bucket.moving import push
from shopcorpus.warehouse.workspace import Workspace
from tests.warehouse.bucket.hosts import ids, stored


def test_a_server_that_ignores_conditions_is_refused(site, first, gateway, tmp_path):
    for header in ("If-None-Match", "If-Match"):
        gateway.fault = lambda r, _, h=header: h in r.headers and (200, [("ETag", '"1"')], b"")
        with pytest.raises(InputError, match="conditional writes"):
            site.host(endpoint=gateway.endpoint)
    with pytest.raises(InputError, match="conditional writes"):
        push(site.point(tmp_path / "new", url="s3://shop/new", endpoint=gateway.endpoint))
    assert list(stored(site)) == ["bucket.json"]


def test_a_wrong_place_is_named(site):
    with pytest.raises(InputError, match="holds no workspace"):
        site.host()
    with pytest.raises(InputError, match="bucket does not exist"):
        site.host(url="s3://absent")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="does not answer"):
            site.host(endpoint=f"http://127.0.0.1:{deaf.getsockname()[1]}")


def test_a_wrong_clock_is_not_blamed_on_the_key(site, gateway):
    gateway.fault = lambda *_: (403, [], b"<Error><Code>RequestTimeTooSkewed</Code></Error>")
    with pytest.raises(InputError, match="clock"):
        site.host(endpoint=gateway.endpoint)


def test_the_environment_never_silently_overrules_the_endpoint(site, first, gateway, monkeypatch):
    gateway.fault = lambda *_: (400, [], b"")
    monkeypatch.setenv("AWS_ENDPOINT_URL", gateway.endpoint)
    connect.cache_clear()
    assert ids(site.host()) == []
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", gateway.endpoint)
    connect.cache_clear()
    with pytest.raises(InputError, match="differ"):
        site.host()


@pytest.mark.parametrize("variable", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_a_wrong_key_is_named_and_without_one_no_client_is_made(site, monkeypatch, variable):
    monkeypatch.setenv(variable, "wrong")
    with pytest.raises(InputError, match="refuses the key"):
        site.host()
    connect.cache_clear()
    monkeypatch.setattr(client, "S3Store", None)
    monkeypatch.setenv(variable, "")
    with pytest.raises(InputError, match="needs a key"):
        site.host()


@pytest.mark.parametrize(
    "setting",
    [
        'url = "shop"',
        'url = "s3://key:hidden@shop"',
        'url = "s3://shop/../up"',
        'endpoint = "http://key:hidden@127.0.0.1"',
        'secret_access_key = "hidden"',
    ],
)
def test_the_settings_hold_no_secret(tmp_path, setting):
    (tmp_path / "shopcorpus.toml").write_text(f"[storage]\n{setting}")
    with pytest.raises(InputError, match="storage") as error:
        Workspace.unattached(tmp_path)
    assert "hidden" not in str(error.value)


def test_without_the_extra_only_a_bucket_is_refused(workspace):
    script = (
        "import sys; sys.modules['obstore'] = None; from shopcorpus.cli import main; "
        "sys.argv[1:1] = ['-C']; main()"
    )
    command = [sys.executable, "-c", script, workspace.root, "versions"]
    options = {"capture_output": True, "text": True, "cwd": Path(__file__).parents[3]}
    assert subprocess.run(command, **options).returncode == 0
    settings = '[storage]\nurl = "s3://shop"\nendpoint = "http://127.0.0.1:1"'
    (workspace.root / "shopcorpus.toml").write_text(settings)
    assert "shopcorpus[s3]" in subprocess.run(command, **options).stderr
