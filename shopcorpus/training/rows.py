"""An example as a trainer sees it, whether through an export or through `train`."""

from collections.abc import Iterable
from typing import Any

from shopcorpus.agent.prompt import Prompt
from shopcorpus.llm.chat import to_chat
from shopcorpus.schemas.conversation import Message
from shopcorpus.schemas.corpus import Example
from shopcorpus.shop.toolbox import Toolbox


class ChatRows:
    def __init__(self, prompt: Prompt, toolbox: Toolbox) -> None:
        self._prompt = prompt
        self._tools = prompt.tools(toolbox)

    def __call__(self, example: Example) -> dict[str, Any]:
        row: dict[str, Any] = {"messages": to_chat(self._prompt.messages(example.messages))}
        if self._tools is not None:
            # A human agent never had our tools. Listing them would teach a model to ignore them.
            row["tools"] = _called(example.messages) if example.origin == "log" else self._tools
        return row


def _called(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """Schemas for the tools that a log calls, as far as its calls show them."""
    arguments: dict[str, dict[str, object]] = {}
    for call in (call for message in messages for call in message.calls):
        arguments.setdefault(call.name, {}).update({name: {} for name in call.arguments})
    return [
        {
            "type": "function",
            "function": {"name": name, "parameters": {"type": "object", "properties": properties}},
        }
        for name, properties in arguments.items()
    ]
