"""Schemas for the tools that a log calls and the shop does not have."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from shopcorpus.schemas.conversation import Call, Message
from shopcorpus.shop.toolbox import Toolbox, ToolError
from shopcorpus.synthetic.logs.events import EventTable, is_event, tool_schema

_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array"}


def without_clashes(messages: list[Message], toolbox: Toolbox) -> list[Message]:
    """A logged tool with a shop tool's name and other arguments becomes NAME_logged."""
    calls = [call for message in messages for call in message.calls]
    if not (clashing := {call.name for call in calls if _clashes(call, toolbox)}):
        return messages

    def renamed(call: Call) -> Call:
        return replace(call, name=f"{call.name}_logged") if call.name in clashing else call

    return [replace(message, calls=tuple(map(renamed, message.calls))) for message in messages]


def schemas(
    messages: Sequence[Message], table: EventTable, toolbox: Toolbox
) -> tuple[dict[str, Any], ...]:
    by_name = defaultdict(list)
    for call in (call for message in messages for call in message.calls):
        if not toolbox.canonical(call):
            by_name[call.name].append(call)
    return tuple(
        table.schema(name) if all(is_event(call.id) for call in calls) else _inferred(name, calls)
        for name, calls in sorted(by_name.items())
    )


def _clashes(call: Call, toolbox: Toolbox) -> bool:
    if (ours := toolbox.canonical(call)) is None:
        return False
    try:
        toolbox.tools[ours.name].parse(call.arguments)
    except ToolError:
        return True
    return False


def _inferred(name: str, calls: list[Call]) -> dict[str, Any]:
    """The log has no schema, so this is the narrowest that its calls all fit."""
    types = defaultdict(set)
    for key, value in (pair for call in calls for pair in call.arguments.items()):
        types[key].add("null" if value is None else _TYPES.get(type(value), "object"))
    properties = {k: {"type": sorted(v) if len(v) > 1 else v.pop()} for k, v in types.items()}
    required = [key for key in properties if all(key in call.arguments for call in calls)]
    return tool_schema(name, f"{name.replace('_', ' ').capitalize()}.", properties, required)
