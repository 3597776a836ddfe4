"""Every request here goes to a server that the test itself starts on loopback."""

import asyncio
import os
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from yarl import URL

from shopcorpus.agent.media.sources import MediaError, is_listed, read
from shopcorpus.schemas.config import MediaConfig


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        path, _, query = self.path.partition("?")
        self.send_response({"/to": 302, "/loop": 302, "/gone": 404}.get(path, 200))
        self.send_header("Location", query or "/loop")
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(b"x" * 5000 if path == "/large" else b"bytes")
            while path == "/drip" and not self.server.done.wait(0.02):
                self.wfile.write(b"x")

    def log_message(self, *arguments):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.done = [], threading.Event()
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.done.set()
        server.shutdown()


@pytest.fixture
def listed():
    with serving() as server:
        yield server


@pytest.fixture
def unlisted():
    with serving() as server:
        yield server


@pytest.fixture
def fetch(listed, tmp_path):
    return lambda url, **limits: read(url, tmp_path, MediaConfig(hosts=(listed.host,), **limits))


def test_a_listed_host_is_read_through_its_redirects_with_the_link_unchanged(listed, fetch):
    assert fetch(f"http://{listed.host}/to?/a%2Fb%7E") == b"bytes"
    assert listed.paths == ["/to?/a%2Fb%7E", "/a%2Fb%7E"]


def test_fetching_works_inside_a_running_event_loop(listed, fetch):
    async def serve():
        return fetch(f"http://{listed.host}/")

    assert asyncio.run(serve()) == b"bytes"


def test_no_request_reaches_an_unlisted_name_or_port(listed, unlisted, fetch):
    other_name = f"http://localhost:{listed.server_port}/secret"
    for url in (f"http://{unlisted.host}/", f"http://{listed.host}@{unlisted.host}/", other_name):
        for link in (url, f"http://{listed.host}/to?{url}"):
            with pytest.raises(MediaError, match="not listed"):
                fetch(link)
    assert unlisted.paths == []
    assert all(path.startswith("/to?") for path in listed.paths)


@pytest.mark.parametrize(
    ("path", "limits", "cause"),
    [
        ("/large", {"max_megabytes": 0.001}, "larger"),
        ("/drip", {"max_seconds": 0.2}, "too long"),
        ("/loop", {}, "redirects"),
        ("/gone", {}, "404"),
    ],
)
def test_a_host_cannot_go_past_a_limit(listed, fetch, path, limits, cause):
    with pytest.raises(MediaError, match=cause):
        fetch(f"http://{listed.host}{path}", **limits)


def test_a_redirect_to_a_file_is_refused(listed, fetch, workspace):
    with pytest.raises(MediaError, match="not listed"):
        fetch(f"http://{listed.host}/to?{(workspace.root / 'shopcorpus.toml').as_uri()}")


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://CDN.example/a", True),
        ("http://cdn.example:80/a", True),
        ("https://cdn.example:8443/a", False),
        ("https://cdn.example.other.example/", False),
        ("https://a.b.files.example/", True),
        ("https://files.example/", False),
        ("https://myfiles.example/", False),
        ("ftp://cdn.example/", False),
    ],
)
def test_a_listed_name_is_matched_whole(url, expected):
    assert is_listed(URL(url), ("cdn.example", "*.files.example")) == expected


def test_only_plain_files_inside_the_media_folder_are_read(workspace):
    root, folder = workspace.root, workspace.root / "media"
    (folder / "claims").mkdir(parents=True)
    (folder / "claims" / "a.png").write_bytes(b"bytes")
    (root / "secret.key").write_text("key")
    (root / "media-old").mkdir()
    (root / "media-old" / "a.png").write_bytes(b"old")
    (folder / "key.png").symlink_to(root / "secret.key")
    (folder / "up").symlink_to(root)
    (folder / "self").symlink_to(folder / "self")
    os.mkfifo(folder / "pipe")
    assert read("media/claims/a.png", root, MediaConfig()) == b"bytes"
    inside = (
        "../secret.key",
        "key.png",
        "up/secret.key",
        "self",
        "pipe",
        "claims",
        "\0",
        "a" * 999,
    )
    outside = ("secret.key", "media-old/a.png", str(root / "secret.key"), "")
    files = ((root / "secret.key").as_uri(), (folder / "claims" / "a.png").as_uri())
    for reference in (*(f"media/{name}" for name in inside), *outside, *files):
        with pytest.raises(MediaError):
            read(reference, root, MediaConfig())
    with pytest.raises(MediaError, match="larger"):
        read("media/claims/a.png", root, MediaConfig(max_megabytes=1e-6))


def test_the_media_folder_itself_cannot_be_a_link_to_the_workspace(workspace):
    (workspace.root / "media").symlink_to(workspace.root)
    with pytest.raises(MediaError):
        read("media/shopcorpus.toml", workspace.root, MediaConfig())


def test_an_inline_url_is_decoded_within_the_limit(tmp_path):
    assert read("data:image/png;base64,Ynl0\nZXM=", tmp_path, MediaConfig()) == b"bytes"
    for data, cause in (("A" * 2000, "larger"), ("é!", "base64")):
        with pytest.raises(MediaError, match=cause):
            read(f"data:image/png;base64,{data}", tmp_path, MediaConfig(max_megabytes=0.001))
