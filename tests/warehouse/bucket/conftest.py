"""A real S3 server on loopback, and folders that stand for hosts."""

import json
import os
import shutil
import socket
import subprocess
import threading
import time
import uuid
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from shopcorpus.host.opening import open_workspace
from shopcorpus.schemas.config.storage import StorageConfig
from shopcorpus.warehouse.bucket import leases
from shopcorpus.warehouse.bucket.client import Bucket
from shopcorpus.warehouse.bucket.files import connect
from shopcorpus.warehouse.bucket.moving import push
from shopcorpus.warehouse.workspace import Workspace

HOST, KEY, SECRET = "127.0.0.1", "tests", "not-a-secret"
PARTS = ("master", "volume", "filer", "s3")


def ask(port, method, path, body=None, headers=None):
    with closing(HTTPConnection(HOST, port, timeout=60)) as connection:
        connection.request(method, path, body, headers or {})
        answer = connection.getresponse()
        return answer.status, answer.getheaders(), answer.read()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The port of SeaweedFS's S3 gateway, which has the bucket `shop`."""
    if not (weed := shutil.which("weed")):
        pytest.skip("needs SeaweedFS's `weed` on the PATH; .ci/run shows how to install it")
    folder = tmp_path_factory.mktemp("seaweedfs")
    user = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
    identities = [user | {"actions": ["Read", "Write", "List"]}]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    with ExitStack() as stack:
        names = [f"{part}.port{kind}" for part in PARTS for kind in ("", ".grpc")]
        free = (stack.enter_context(socket.create_server((HOST, 0))) for _ in names)
        ports = {name: own.getsockname()[1] for name, own in zip(names, free, strict=True)}
    options = ports | {
        "dir": folder,
        "ip": HOST,
        "ip.bind": HOST,
        "master.telemetry": "false",
        "master.raftHashicorp": "true",  # It elects itself sooner.
        "master.volumeSizeLimitMB": 256,
        "volume.max": 32,
        "volume.minFreeSpace": 0,
        "filer.localSocket": "filer.sock",
        "s3": "true",
        "s3.config": "s3.json",
        "s3.localSocket": "s3.sock",
        "s3.port.iceberg": 0,
    }
    command = [weed, "-logtostderr", "server", *(f"-{k}={v}" for k, v in options.items())]
    with pytest.MonkeyPatch.context() as patch, (folder / "log").open("w") as log:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        patch.setenv("AWS_ACCESS_KEY_ID", KEY)
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        try:
            assert _is_ready(process, ports["s3.port"]), f"See {log.name}"
            assert ask(ports["filer.port"], "POST", "/buckets/shop/")[0] == 201
            yield ports["s3.port"]
        finally:
            process.kill()
            process.wait()
            for part in PARTS:  # No option moves these.
                name = f"seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock"
                Path("/tmp", name).unlink(missing_ok=True)


def _is_ready(process, port):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            return ask(port, "GET", "/")
        time.sleep(0.2)
    return False


@pytest.fixture
def site(server, tmp_path):
    """An empty place in the bucket, and ways to use it."""
    place = {"url": f"s3://shop/{uuid.uuid4().hex}", "endpoint": f"http://{HOST}:{server}"}

    def point(root, **changes):
        root.mkdir(exist_ok=True)
        path = root / "shopcorpus.toml"
        before = path.read_text().partition("[storage]")[0] if path.exists() else ""
        lines = (f'{name} = "{value}"\n' for name, value in (place | changes).items())
        path.write_text(before + "[storage]\n" + "".join(lines))
        return Workspace.unattached(root)

    def move(workspace):
        push(point(workspace.root))
        return open_workspace(workspace.root)

    def host(name="other", **changes):
        """A folder that has nothing but the settings."""
        return open_workspace(point(tmp_path / name, **changes).root)

    connect.cache_clear()
    return SimpleNamespace(point=point, move=move, host=host, bucket=Bucket(StorageConfig(**place)))


@pytest.fixture
def first(site, workspace):
    return site.move(workspace)


@pytest.fixture
def gateway(server):
    """A way to the server. `fault(request, forward)` may answer in its place."""

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))

            def forward():
                return ask(server, self.command, self.path, body, dict(self.headers))

            status, headers, data = own.fault(self, forward) or forward()
            self.send_response_only(status)
            for name, value in headers:
                if name.lower() != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = handle_any  # noqa: N815

    with ThreadingHTTPServer((HOST, 0), Handler) as own:
        own.fault, own.endpoint = lambda *_: None, f"http://{HOST}:{own.server_port}"
        threading.Thread(target=own.serve_forever, args=[0.05], daemon=True).start()
        yield own
        own.shutdown()


@pytest.fixture
def short_leases(monkeypatch):
    monkeypatch.setattr(leases, "SECONDS", 1.5)
