"""Tools are typed functions of the state. Their schemas and argument checks come from that."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_type_hints

import msgspec

from shopcorpus.errors import nearest
from shopcorpus.schemas.conversation import Call
from shopcorpus.shop.state import State

Effect = Literal["read", "write"]


class ToolError(Exception):
    """The call cannot be carried out. The message tells the model what to do instead."""


@dataclass(frozen=True)
class Tool:
    name: str
    effect: Effect
    function: Callable[..., object]

    @cached_property
    def arguments(self) -> type[msgspec.Struct]:
        types = get_type_hints(self.function, include_extras=True)
        _, *parameters = inspect.signature(self.function).parameters.values()
        fields = [
            (p.name, types[p.name], msgspec.NODEFAULT if p.default is p.empty else p.default)
            for p in parameters
        ]
        return msgspec.defstruct(self.name, fields, kw_only=True, forbid_unknown_fields=True)

    def schema(self) -> dict[str, Any]:
        """In OpenAI's function format."""
        parameters = msgspec.json.schema(self.arguments)["$defs"][self.name]
        del parameters["title"]
        about = {"name": self.name, "description": inspect.getdoc(self.function)}
        return {"type": "function", "function": {**about, "parameters": parameters}}


def tool(effect: Effect) -> Callable[[Callable[..., object]], Tool]:
    """Make a tool of a function whose first parameter is the state."""
    return lambda function: Tool(function.__name__, effect, function)


class Toolbox:
    def __init__(self, tools: Iterable[Tool]) -> None:
        self.tools = {tool.name: tool for tool in tools}

    @classmethod
    def standard(cls) -> "Toolbox":
        """Every tool defined under `shop/tools`."""
        package = importlib.import_module("shopcorpus.shop.tools")
        names = (module.name for module in pkgutil.iter_modules(package.__path__))
        modules = (importlib.import_module(f"{package.__name__}.{name}") for name in names)
        return cls(v for module in modules for v in vars(module).values() if isinstance(v, Tool))

    def schemas(self) -> list[dict[str, Any]]:
        return [tool.schema() for tool in self.tools.values()]

    def call(self, state: State, call: Call) -> str:
        """The observation, as JSON. A bad call gives `{"error": ...}` and changes nothing."""
        try:
            result = self._run(state, call)
        except (ToolError, msgspec.ValidationError) as error:
            result = {"error": str(error)}
        return msgspec.json.format(msgspec.json.encode(result), indent=0).decode()

    def _run(self, state: State, call: Call) -> object:
        if (tool := self.tools.get(call.name)) is None:
            raise ToolError(f"No such tool. Did you mean {nearest(call.name, self.tools)}?")
        arguments = msgspec.convert(call.arguments, tool.arguments)
        return tool.function(state, **msgspec.structs.asdict(arguments))
