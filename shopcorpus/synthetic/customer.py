"""The simulated customer. Code picks each act and decides when they leave."""

import re
from collections.abc import Sequence

from shopcorpus.schemas.conversation import Message
from shopcorpus.shop.state import State
from shopcorpus.synthetic.environment import Request
from shopcorpus.synthetic.reading import questions
from shopcorpus.synthetic.voice import Line, Voice


class SimulatedCustomer:
    def __init__(self, request: Request, state: State, voice: Voice, turn_budget: int) -> None:
        self.heard: list[Line] = []
        self.wasted_turns = 0
        """Turns that the agent caused. Those spent drawing out a withheld detail are free."""
        self._request = request
        self._state = state
        self._voice = voice
        self._turn_budget = turn_budget
        self._details = request.details()
        volunteered = [detail.line for detail in self._details if not detail.withheld]
        self.opening = self._say([Line("common.greeting"), *request.opening(), *volunteered])

    def answer(self, messages: Sequence[Message]) -> str | None:
        asked = " ".join(questions(messages[-1].content))
        matching = [
            d.line for d in self._details if asked and re.search(d.asked_by, asked, re.IGNORECASE)
        ]
        untold = [d.line for d in self._details if d.line not in self.heard]
        # Any question draws something out, so that no wording of it is marked down.
        if asked and untold:
            return self._say([line for line in matching if line in untold] or untold)
        objection = self._request.objection(self._state)
        again = matching or ([objection] if objection else [])
        if not again or self.wasted_turns + 1 >= self._turn_budget:
            return None
        self.wasted_turns += 1
        return self._say(again)

    def _say(self, lines: list[Line]) -> str:
        self.heard += lines
        return " ".join(filter(None, map(self._voice.customer, lines)))
