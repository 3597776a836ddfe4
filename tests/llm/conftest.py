import asyncio
import inspect
import threading
from contextlib import ExitStack

import pytest
from aiohttp import web

from shopcorpus.agent.engines import open_engine
from shopcorpus.llm.request import Request
from shopcorpus.schemas.conversation import Message
from shopcorpus.warehouse.workspace import CONFIG_FILE, Workspace


class Endpoint:
    """A loopback server that echoes, unless `answer` gives a response or a message to send."""

    def __init__(self):
        self.cards = [{"id": "echo", "owned_by": "tests"}]
        self.metrics, self.prefix = "", "/v1"
        self.answer = lambda text, request: None
        self.bodies, self.headers = [], []
        self.active = self.most_active = 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.port = self._call(self._start())
        self.url = f"http://127.0.0.1:{self.port}/v1"

    @property
    def asked(self):
        return [body["messages"][-1]["content"] for body in self.bodies]

    @staticmethod
    def says(finish_reason="stop", **message):
        choice = {"message": {"role": "assistant", **message}, "finish_reason": finish_reason}
        usage = {"prompt_tokens": 100, "completion_tokens": 10}
        return web.json_response({"choices": [choice], "usage": usage})

    @staticmethod
    def refuses(status, message="no", **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return web.json_response({"error": {"message": message}}, status=status, headers=headers)

    def stop(self):
        if self._thread.is_alive():
            self._call(self._runner.cleanup())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def _call(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _start(self):
        self._runner = web.ServerRunner(
            web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.01
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return self._runner.addresses[0][1]

    async def _handle(self, request):
        self.headers.append(request.headers)
        if request.path == f"{self.prefix}/models" and self.cards is not None:
            return web.json_response({"data": self.cards})
        if request.path == "/metrics":
            return web.Response(text=self.metrics)
        if request.path != f"{self.prefix}/chat/completions":
            return self.refuses(404)
        self.bodies.append(body := await request.json())
        text = body["messages"][-1]["content"]
        self.active += 1
        self.most_active = max(self.most_active, self.active)
        try:
            answer = self.answer(text, request)
            answer = await answer if inspect.isawaitable(answer) else answer
        finally:
            self.active -= 1
        return self.says(content=f"Re: {text}") if answer is None else answer


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def start():
            endpoint = Endpoint()
            stack.callback(endpoint.stop)
            return endpoint

        yield start


@pytest.fixture
def endpoint(serve):
    return serve()


@pytest.fixture
def configure(workspace):
    def write(settings):
        (workspace.root / CONFIG_FILE).write_text(f"[models.m]\n{settings}")
        return Workspace.open(workspace.root)

    return write


@pytest.fixture
def connect(endpoint, configure, monkeypatch):
    """An engine on `endpoint`, with more lines of settings."""
    monkeypatch.setattr("shopcorpus.llm.remote.engine.FIRST_BACKOFF", 0.002)
    with ExitStack() as stack:

        def opened(settings="", **options):
            workspace = configure(f'url = "{endpoint.url}"\n{settings}')
            return stack.enter_context(open_engine(workspace, "m", **options))

        yield opened


@pytest.fixture(scope="session")
def ask():
    return lambda *texts, **options: [Request((Message("user", t),), **options) for t in texts]
