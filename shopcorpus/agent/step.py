"""The agent is a chain of steps around a model. Each wraps the rest, and works on a batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from shopcorpus.agent.conversation import Conversation, has_own_prompt
from shopcorpus.llm.request import Choice, Request
from shopcorpus.schemas.conversation import Call, Message

SILENCE = Message("assistant", "")


@dataclass(frozen=True)
class Turn:
    """A conversation on its way to the model."""

    conversation: Conversation
    request: Request
    """What the model is to be asked. Changing it leaves the conversation as it is."""
    tools: Sequence[dict[str, Any]] = ()
    """All that may be called, even if the request does not list them."""

    @property
    def messages(self) -> tuple[Message, ...]:
        return self.request.messages

    def asking(self, **changes: Any) -> "Turn":
        """This turn with other values in its request."""
        return replace(self, request=msgspec.structs.replace(self.request, **changes))

    def showing(self, messages: Sequence[Message]) -> "Turn":
        return self.asking(messages=tuple(messages))

    def noting(self, text: str) -> "Turn":
        """This turn with a paragraph added to its first system message."""
        first, *rest = self.messages
        return self.showing([Message("system", f"{first.content}\n\n{text}"), *rest])


@dataclass(frozen=True)
class Action:
    """The next assistant message, on its way out."""

    message: Message = SILENCE
    """It says and does nothing if the model's output was cut off or malformed."""
    error: str = ""
    """Why the endpoint gave no reply. That is no fault of the model's."""
    confidence: float | None = None
    calibrated: bool = False
    """Whether the confidence is a chance of passing. If not, it only ranks."""
    hands_off: bool = False
    """Whether the agent, being unsure, passes the chat to a person."""
    context: tuple[Message, ...] = ()
    """What the model was shown. Empty if no model wrote the message."""
    choices: tuple[Choice, ...] = ()
    """Each message that was asked for. The first became the message."""
    written: tuple[Message, ...] = ()
    """The same, as the model wrote them: no step changes these."""


Rest = Callable[[Sequence[Turn]], list[Action]]
"""The later steps and the model. A step may call it any number of times."""


class Step:
    """Override what you need. Threads share a step, so its state goes in the `scratch`."""

    def run(self, turns: Sequence[Turn], rest: Rest) -> list[Action]:
        actions = rest([self.before(turn) for turn in turns])
        return [
            action if action.error else replace(action, message=self.after(turn, action.message))
            for turn, action in zip(turns, actions, strict=True)
        ]

    def before(self, turn: Turn) -> Turn:
        """Rewrite the context on the way in."""
        return turn

    def after(self, turn: Turn, message: Message) -> Message:
        """Rewrite the message on the way out. `turn` is as this step was given it."""
        return message

    def tools(self, conversation: Conversation) -> list[dict[str, Any]]:
        """The schemas of the tools that this step offers there, in OpenAI's format."""
        return []

    def answer(self, calls: Sequence[tuple[Conversation, Call]]) -> list[str]:
        """The result of each call to those tools, as JSON. A bad call gives `{"error": ...}`."""
        raise NotImplementedError

    def finish(self, conversations: Sequence[Conversation]) -> None:
        """These conversations are over, or may be: one that goes on is finished again."""


class ByPrompt(Step):
    """One step under our prompt, and another, or none, under a user's own."""

    def __init__(self, ours: Step, own: Step | None = None) -> None:
        self._ours, self._own = ours, own or Step()

    def run(self, turns: Sequence[Turn], rest: Rest) -> list[Action]:
        done: dict[int, Action] = {}
        for step in (self._ours, self._own):
            if mine := {n: t for n, t in enumerate(turns) if self._of(t.conversation) is step}:
                done.update(zip(mine, step.run(list(mine.values()), rest), strict=True))
        return [done[n] for n in range(len(turns))]

    def tools(self, conversation: Conversation) -> list[dict[str, Any]]:
        return [] if has_own_prompt(conversation.messages) else self._ours.tools(conversation)

    def answer(self, calls: Sequence[tuple[Conversation, Call]]) -> list[str]:
        return self._ours.answer(calls)

    def finish(self, conversations: Sequence[Conversation]) -> None:
        for step in (self._ours, self._own):
            step.finish([each for each in conversations if self._of(each) is step])

    def _of(self, conversation: Conversation) -> Step:
        return self._own if has_own_prompt(conversation.messages) else self._ours
