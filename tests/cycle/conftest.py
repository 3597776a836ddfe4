import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


@pytest.fixture
def webhook(monkeypatch):
    """A server that the loop is told to notify. It answers with `statuses`, and then with 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.statuses.pop(0) if server.statuses else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.bodies, server.statuses = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/hooks/a-secret-path"
        monkeypatch.setenv("SHOPCORPUS_WEBHOOK_URL", server.url)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()
