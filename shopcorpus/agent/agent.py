"""The one agent: the teacher that writes traces, the subject of evaluation, and what is served."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import msgspec

from shopcorpus.agent.conversation import Conversation
from shopcorpus.agent.episode import Episode
from shopcorpus.agent.prompt import Prompt
from shopcorpus.agent.segments import Segments
from shopcorpus.agent.step import Action, Rest, Step, Turn
from shopcorpus.llm.request import Engine, Reply, Request
from shopcorpus.schemas.config import AgentConfig
from shopcorpus.schemas.conversation import Call, Message

MAX_OWN_STEPS = 8
"""Messages in a row that only call the steps' own tools. One more counts as invalid output."""


@dataclass
class Usage:
    """What a conversation has cost, as `conversation.scratch[Usage]`."""

    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    seconds: float = 0.0

    def add(self, reply: Reply) -> None:
        self.requests += 1
        self.prompt_tokens += reply.prompt_tokens
        self.completion_tokens += reply.completion_tokens
        self.seconds += reply.seconds


class Agent:
    """With no steps it is plain ReAct. Any number of threads may use it at once."""

    def __init__(
        self,
        engine: Engine,
        prompt: Prompt,
        steps: Sequence[Step] = (),
        settings: AgentConfig | None = None,
        *,
        trained: bool = False,
    ) -> None:
        self.trained = trained
        """Whether we trained its model, and `prompt` so says what that is used to."""
        self.engine = engine
        self.prompt = prompt
        self._steps = steps
        self._settings = settings or AgentConfig()
        self._chain: Rest = self._ask
        for step in reversed(steps):
            self._chain = partial(step.run, rest=self._chain)

    def act(self, conversations: Sequence[Conversation]) -> list[Action]:
        """Each one's next message, for its owner to append and carry out."""
        done: dict[int, Action] = {}
        for _ in range(MAX_OWN_STEPS + 1):
            if not (waiting := {n: c for n, c in enumerate(conversations) if n not in done}):
                break
            actions = self._chain([self._turn(c) for c in waiting.values()])
            for conversation, action in zip(waiting.values(), actions, strict=True):
                if action.choices and not action.choices[0].fault:
                    conversation.scratch[Segments].record(action.context, action.written[0])
            left = self._answer_own_calls(list(waiting.values()), actions)
            done |= {n: action for n, action in zip(waiting, left, strict=True) if action}
        return [done.get(n, Action()) for n in range(len(conversations))]

    def policy(self, episodes: Sequence[Episode]) -> list[Message]:
        """`act`, for `play`. An endpoint's error ends its episode and no other."""
        actions = self.act(episodes)
        for episode, action in zip(episodes, actions, strict=True):
            if action.error:
                episode.abort(action.error)
        return [action.message for action in actions]

    def finish(self, conversations: Sequence[Conversation]) -> None:
        """Let the steps keep what they want of these conversations. It may be called again."""
        for step in self._steps:
            step.finish(conversations)

    def _turn(self, conversation: Conversation) -> Turn:
        own = [schema for step in self._steps for schema in step.tools(conversation)]
        tools = [*conversation.tools, *own]
        request = Request(
            messages=tuple(self.prompt.messages(conversation.messages)),
            tools=tools if tools and self.prompt.profile == "full" else None,
            max_tokens=self._settings.max_tokens,
            temperature=self._settings.temperature,
            seed=conversation.seed,
            customers=(conversation.customer_id,) if conversation.customer_id else (),
        )
        return Turn(conversation, request, tools)

    def _ask(self, turns: Sequence[Turn]) -> list[Action]:
        replies = self.engine.complete([turn.request for turn in turns]) if turns else []
        actions = []
        for turn, reply in zip(turns, replies, strict=True):
            turn.conversation.scratch[Usage].add(reply)
            actions.append(
                Action(
                    reply.message,
                    reply.error,
                    context=turn.messages,
                    choices=reply.choices,
                    written=tuple(choice.message for choice in reply.choices),
                )
            )
        return actions

    def _answer_own_calls(
        self, conversations: Sequence[Conversation], actions: Sequence[Action]
    ) -> list[Action | None]:
        """What is left of each action for the conversation's owner; None if nothing is."""
        calls = [list(action.message.calls) for action in actions]
        answered: list[list[tuple[Call, str]]] = [[] for _ in actions]
        for step in self._steps:
            mine = [
                (n, call)
                for n, conversation in enumerate(conversations)
                for call in calls[n]
                if call.name in _names(step.tools(conversation))
            ]
            results = step.answer([(conversations[n], call) for n, call in mine]) if mine else []
            for (n, call), result in zip(mine, results, strict=True):
                calls[n].remove(call)
                answered[n].append((call, result))
        return list(map(_set_aside, conversations, actions, answered, calls))


def _set_aside(
    conversation: Conversation, action: Action, answered: list[tuple[Call, str]], left: list[Call]
) -> Action | None:
    if not answered:
        return action
    start = len(conversation.messages) + 1
    calls, results = [], []
    for position, (call, result) in enumerate(answered, start):
        calls.append(msgspec.structs.replace(call, id=f"own_{position}"))
        results.append(Message("tool", result, call_id=calls[-1].id, observation="executed"))
    # Its words would not reach the customer, so the conversation must not show them as said.
    conversation.messages.extend(
        [Message("assistant", "", action.message.thought, tuple(calls)), *results]
    )
    rest = Message("assistant", action.message.content, calls=tuple(left))
    return replace(action, message=rest) if left else None


def _names(schemas: list[dict[str, Any]]) -> set[str]:
    return {schema["function"]["name"] for schema in schemas}
