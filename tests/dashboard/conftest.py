"""A small shop with two versions, two models and customers who write markup; and its dashboard."""

import asyncio
import json
import shutil
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.client import HTTPConnection
from urllib.parse import urlencode

import pytest
from aiohttp import web
from msgspec.structs import replace
from selectolax.lexbor import LexborHTMLParser

from shopcorpus.build.stage import build
from shopcorpus.cycle.demo import SHOP
from shopcorpus.dashboard import app
from shopcorpus.evaluation.evaluating import evaluate
from shopcorpus.ingest.stage import ingest
from shopcorpus.schemas.conversation import Dialogue, Media
from shopcorpus.schemas.evaluation import Decision
from shopcorpus.schemas.model import ModelRecord, Training
from shopcorpus.warehouse.workspace import Workspace

SCRIPT = "</canvas></title><script>window.pwned = 1</script><img src=/fetched onerror=pwned=1>"
SETTINGS = """
[shop]
name = "Fernhill <b>"
[knowledge]
embedding_model = ""
[build]
problems = 12
mistakes = 1.0
environments = ["order_tracking", "returns"]
levels = [0, 1]
[eval]
problems = 8
environments = ["order_tracking", "returns"]
levels = [0, 1]
"""
CHECKS = """
[examples.no_rivals]
about = "no reply names a rival"
expect = "ExpectColumnValuesToNotMatchRegex"
column = "replies"
regex = "megamart"
severity = "reject"

[examples.calm]
about = "nobody shouts"
expect = "ExpectColumnValuesToNotMatchRegex"
column = "requests"
regex = "HURRY"
severity = "warn"
"""
THANKS = "Thanks for writing. What would you like to know?"
OPENINGS = [
    "Hello, is anyone there?",
    '=HYPERLINK("a","b") came up in my spreadsheet',
    "+1 for the green tent",
    "-5 degrees tonight, which bag?",
    "@shop do you sell kayaks",
    "\t=1+1 was in the cell",
    "你好，请问这件冲锋衣可以退货吗？",
    "It's 100% wool_blend, right'); DROP VIEW examples; --",
    "Which socks go with wide boots?",
    "Write to me at orla.finch@gmail.com about the stove",
]


def chat(number, asked, answer=THANKS):
    messages = [{"role": "user", "content": asked}, {"role": "assistant", "content": answer}]
    return json.dumps({"id": f"d{number}", "customer_id": f"c{number}", "messages": messages})


def add_logs(workspace, name, lines):
    (path := workspace.inbox("logs") / name).write_text("\n".join(lines), encoding="utf-8")
    ingest(workspace, "logs", [path])


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    root = tmp_path_factory.mktemp("dashboard")
    (root / "shopcorpus.toml").write_text(SETTINGS)
    (root / "checks.toml").write_text(CHECKS)
    workspace = Workspace.create(root)
    (catalog := root / "products.csv").write_bytes((SHOP / "catalog/products.csv").read_bytes())
    ingest(workspace, "catalog", [catalog])
    lost = [
        '{"id": "broken", "messages": [',
        json.dumps({"id": "mute", "messages": [{"role": "user", "content": "Anyone?"}]}),
        chat(20, "Is the lantern any cheaper elsewhere?", "Try megamart."),
        chat(21, "What does the hammock cost?", "It costs $987.65."),
    ]
    add_logs(workspace, "=chats<i>.jsonl", [*(chat(*n) for n in enumerate(OPENINGS)), *lost])
    _add_markup(workspace)
    build(workspace)
    workspace.warehouse.tag("v1")
    add_logs(workspace, "more.jsonl", [chat(30, "HURRY, I leave for the hills at dawn")])
    add_logs(workspace, "edited.jsonl", [chat(4, OPENINGS[4], "Thanks for asking. Which kind?")])
    build(workspace)
    _add_models(workspace)
    return workspace


def _add_markup(workspace):
    """Past ingest, which would take the tags out."""
    with workspace.warehouse.transaction() as transaction:
        (dialogue,) = transaction.base.where(Dialogue, "source_id", ["d0"])
        media = (Media("/fetched.png", SCRIPT),)
        asked = replace(dialogue.messages[0], content=f"Hello {SCRIPT}", media=media)
        transaction.put(replace(dialogue, messages=(asked, *dialogue.messages[1:])))


def _add_models(workspace):
    """Records with no weights. The built-in agents' real episodes stand in for theirs."""
    store, version = workspace.evaluations, workspace.warehouse.version().id
    runs = {
        "sft-1": ("refuser", {"loss": (2.0, 1.0, None, 0.5)}, {}),
        "rl-1": ("solver", {"reward": (0.1, 0.6), "pass_rate": (0, 0.5)}, {SCRIPT: (0, 1)}),
    }
    for name, (agent, curves, levels) in runs.items():
        training = Training(
            device="cpu", examples=4, tokens=400, seconds=9, curves=curves, levels=levels
        )
        record = ModelRecord(
            format=1,
            name=name,
            created_at=datetime.now(UTC),
            method=name.partition("-")[0],
            version=version,
            settings=workspace.config.train,
            training=training,
        )
        (folder := workspace.root / "models" / ".draft").mkdir(parents=True)
        workspace.models.add(folder, record, [])
        played = evaluate(workspace, agent, version, workspace.config.eval)
        subject = replace(played.subject, agent=workspace.config.agent)
        own = replace(
            played, id=name, model=name, subject=subject, episodes=store.episodes_file(name)
        )
        store.add(own, store.episodes(played.id), [])
    decision = Decision(
        number=1,
        created_at=datetime.now(UTC),
        outcome="promoted",
        model="rl-1",
        incumbent=None,
        reasons=("It is the first.",),
    )
    workspace.promotions.add(decision)


@pytest.fixture
def own(shop, tmp_path):
    """A copy to write to."""
    return Workspace.open(shutil.copytree(shop.root, tmp_path / "own"))


class Client:
    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}"

    def request(self, method, path, body=None, **headers):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=120)
        named = {name.replace("_", "-"): value for name, value in headers.items() if value}
        connection.request(method, path, body, named)
        response = connection.getresponse()
        response.text = response.read().decode("utf-8-sig")
        connection.close()
        return response

    def page(self, path, status=200, **asked):
        query = f"?{urlencode(asked)}" if asked else ""
        response = self.request("GET", f"/{path.removeprefix('./')}{query}")
        assert response.status == status, response.text
        return LexborHTMLParser(response.text)

    def text(self, path, selector="main", **asked):
        return " ".join(self.page(path, **asked).css_first(selector).text().split())

    def found(self, **asked):
        """The ids of the examples that a search lists."""
        links = self.page("examples", **asked).css("td a")
        return [link.attributes["href"].removeprefix("example?id=")[:16] for link in links]

    def label(self, example, position, verdict, form=(), **headers):
        inputs = self.page("example", id=example).css("form.label input")
        fields = {each.attributes["name"]: each.attributes["value"] for each in inputs}
        body = urlencode(fields | {"position": position, "label": verdict} | dict(form))
        usual = {"Origin": self.url, "Content_Type": "application/x-www-form-urlencoded"}
        return self.request("POST", "/label", body, **usual | headers)


@contextmanager
def _served(workspace):
    loop, runner = asyncio.new_event_loop(), web.AppRunner(app.create_app(workspace))
    # Playwright has a loop of its own running in the main thread.
    (thread := threading.Thread(target=loop.run_forever)).start()
    try:
        asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
        asyncio.run_coroutine_threadsafe(web.TCPSite(runner, "127.0.0.1", 0).start(), loop).result()
        yield Client(runner.addresses[0][1])
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@pytest.fixture(scope="session")
def served():
    """Pages wait for their slow parts, so that a busy machine changes no test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(app, "_PATIENCE", None)
        yield _served


@pytest.fixture(scope="session")
def client(shop, served):
    with served(shop) as running:
        yield running
