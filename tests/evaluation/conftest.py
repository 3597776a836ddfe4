from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from shopcorpus.agent.prompt import Prompt
from shopcorpus.agent.step import Action
from shopcorpus.llm.request import Choice, Reply
from shopcorpus.schemas.conversation import Message
from shopcorpus.schemas.ids import in_share
from shopcorpus.synthetic.attempt import solver_policy
from tests.llm.conftest import Endpoint

SORRY = Message("assistant", "Sorry.")


class Slipping:
    """The solver, which gives up on a share of the problems, and repeats the shop's real turns."""

    def __init__(self, name, slips=0.0, fails_at="", outages=0.0, says=None, breaks=""):
        self.engine = SimpleNamespace(identity=name, complete=self._complete)
        self.prompt = Prompt("compact", True)
        self.name, self.slips, self.fails_at, self.outages = name, slips, fails_at, outages
        self.says, self.breaks, self._solver = says, breaks, solver_policy()

    def policy(self, attempts):
        for attempt in attempts:
            if in_share(self.outages, "outage", attempt.scenario.at):
                attempt.abort("503")
        return [SORRY if self._slips(a.scenario) else self._solver([a])[0] for a in attempts]

    def act(self, chats):
        return [Action(self.says or chat.human) for chat in chats]

    def _complete(self, requests):
        return [Reply((Choice(SORRY),)) for _ in requests]

    def _slips(self, scenario):
        is_weak = scenario.at.environment == self.fails_at or self.breaks in scenario.problem.rules
        return is_weak or in_share(self.slips, self.name, scenario.at)


@pytest.fixture
def agents(monkeypatch):
    """Agents of known quality: `agents["name"] = {...}` gives the arguments of `Slipping`."""
    known = {}

    @contextmanager
    def open_agent(workspace, model, settings, **_):
        traits = dict(known[model])
        is_lost = traits.pop("lost_in", None) == settings.strategy
        yield Slipping(model, **{"slips": 1} if is_lost else traits)

    monkeypatch.setattr("shopcorpus.evaluation.evaluating.players.open_agent", open_agent)
    return known


@pytest.fixture
def endpoint():
    server = Endpoint()
    server.answer = lambda *_: server.says(content="Sorry.")
    yield server
    server.stop()


@pytest.fixture
def edit_rules(copy):
    def edit():
        path = copy.root / "rules.toml"
        text = path.read_text(encoding="utf-8")
        path.write_text(text.replace("Never ask for", "Do not ask for"), encoding="utf-8")

    return edit
