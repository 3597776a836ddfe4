import base64
import io
from dataclasses import dataclass, field

import pytest
from PIL import Image

from shopcorpus.agent.agent import Agent
from shopcorpus.agent.conversation import Scratch
from shopcorpus.agent.media import media_steps
from shopcorpus.agent.prompt import Briefing, Prompt
from shopcorpus.llm.request import Choice, Reply
from shopcorpus.schemas.config import MediaConfig
from shopcorpus.schemas.conversation import Call, Message


class Script:
    """An engine that makes the mistakes it is told to, and keeps what it was asked."""

    identity = "script"

    def __init__(self, *outputs):
        self.outputs, self.requests = list(outputs), []

    def complete(self, requests):
        self.requests += requests
        outputs = [self.outputs.pop(0) for _ in requests]
        said = (("", "", (o,)) if isinstance(o, Call) else (o,) for o in outputs)
        return [Reply((Choice(Message("assistant", *parts)),)) for parts in said]


@dataclass
class Chat:
    messages: list
    briefing: Briefing = field(default_factory=lambda: Briefing("Fernhill", "en"))
    tools: list = field(default_factory=list)
    scratch: Scratch = field(default_factory=Scratch)
    customer_id: str = "ann"
    signed_in: bool = False
    seed: int = 0


@pytest.fixture
def script():
    return Script


@pytest.fixture
def act(tmp_path):
    """The agent's next message after these, with the chat and the requests that led to it."""

    def run(messages, *outputs, steps=("placeholders", "vision"), eyes=None, **settings):
        chat, engine = Chat([Message("system", "You are an agent."), *messages]), Script(*outputs)
        parts = media_steps(steps, MediaConfig(**settings), tmp_path, None, eyes)
        [action] = Agent(engine, Prompt("full", knowledge=True), parts).act([chat])
        return action.message, chat, engine.requests

    return run


@pytest.fixture(scope="session")
def inline():
    def url(colour="red"):
        file = io.BytesIO()
        Image.new("RGB", (40, 30), colour).save(file, "JPEG", comment="taken at home")
        return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()

    return url
