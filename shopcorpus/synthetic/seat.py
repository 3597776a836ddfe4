"""The agent's seat, as a solver takes it: it hears the customer and sees tool results, no more."""

from collections.abc import Generator, Sequence
from typing import Any, TypeVar

import msgspec

from shopcorpus.schemas.conversation import Call, Message
from shopcorpus.synthetic.voice import Line, Voice

T = TypeVar("T")
Steps = Generator[Message, None, T]
"""A solver yields each action, and is resumed once the episode has answered it."""


class Seat:
    def __init__(self, messages: Sequence[Message], heard: Sequence[Line], voice: Voice) -> None:
        self._messages = messages
        self.heard = heard
        """The customer's words so far, already parsed: every fact in them was said aloud."""
        self.word = voice.agent

    def told(self, key: str) -> list[dict[str, str]]:
        return [line.facts for line in self.heard if line.key == key]

    def call(self, tool: str, thought: str, /, **arguments: object) -> Steps[Any]:
        yield Message("assistant", "", thought, (Call(tool, arguments),), train=True)
        return msgspec.json.decode(self._messages[-1].content)

    def say(self, text: str, thought: str = "") -> Steps[None]:
        yield Message("assistant", text, thought, train=True)

    def identify(self) -> Steps[Any]:
        """Look the customer up, asking for their e-mail address if need be."""
        if not self.told("common.email"):
            yield from self.say(self.word("common.ask_email"), self.word("common.no_email"))
        email = self.told("common.email")[-1]["email"]
        return (yield from self.call("find_customer", self.word("common.identify"), email=email))
