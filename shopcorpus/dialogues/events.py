"""The table of patterns that turns a log's events into tool calls."""

import re
import tomllib
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta

from shopcorpus.dialogues.details import Detail, given
from shopcorpus.dialogues.words import READING
from shopcorpus.errors import InputError
from shopcorpus.schemas.conversation import Message

SHIPPED = Path(__file__).with_suffix(".toml")

OTHER_TOOL = "back_office"
"""Stands for whatever an agent did to cause an event that gives no call. It is never trained."""
ID_PREFIX = "event_"

_LONGEST_EVENT = 1000
_TOKEN = re.compile(r"[^\W_\u3400-\u9fff]+(?:\.\d+)?|[\u3400-\u9fff]")


class _Tool(msgspec.Struct, forbid_unknown_fields=True):
    description: Annotated[str, Meta(min_length=1)]
    patterns: Annotated[list[str], Meta(min_length=1)]
    arguments: dict[str, str] = {}
    needs: Annotated[int, Meta(ge=0)] = 0
    train: bool = True


class _Detail(msgspec.Struct, forbid_unknown_fields=True):
    called: Annotated[str, Meta(min_length=1)]
    shape: Annotated[str, Meta(min_length=1)]
    labelled_shape: str = ""
    unasked: bool = False


class _File(msgspec.Struct, forbid_unknown_fields=True):
    version: Literal[1]
    drop: list[str] = []
    details: dict[str, Any] = {}
    tools: dict[str, Any] = {}


class Action(NamedTuple):
    """What an event says was done."""

    tool: str
    arguments: dict[str, str]
    train: bool


class Dropped(NamedTuple):
    """An event that records no action."""

    rule: str


class EventTable:
    def __init__(self, text: str, source: str, taken: Collection[str] = ()) -> None:
        """`taken` are the names of the shop's own tools."""
        try:
            file = msgspec.convert(tomllib.loads(text), _File)
            self._drop = {pattern: _compile(pattern, "drop") for pattern in file.drop}
            self._details = {name: _detail(name, entry) for name, entry in file.details.items()}
            self._tools = {name: _tool(name, tool, taken) for name, tool in file.tools.items()}
            self._patterns = [
                (name, _checked(name, tool, _compile(pattern, f"tools.{name}")))
                for name, tool in self._tools.items()
                for pattern in tool.patterns
            ]
        except ValueError as error:
            cause = str(error).replace("`$.", "`")
            raise InputError(
                f"{source}: {cause}. Correct it, or delete the file to use the shipped table."
            ) from error

    def read(self, event: str) -> Action | Dropped | None:
        """By the first pattern that matches all of it. Runs of spaces count as one."""
        if len(text := " ".join(event.split())) > _LONGEST_EVENT:
            return None
        for name, pattern in self._patterns:
            if found := pattern.fullmatch(text):
                named = {k: v.strip() for k, v in found.groupdict().items() if v is not None}
                return Action(name, named, self._tools[name].train)
        return next((Dropped(rule) for rule, p in self._drop.items() if p.fullmatch(text)), None)

    def said(self, action: Action, earlier: Sequence[Message]) -> dict[str, str] | None:
        """The event's own arguments, as the dialogue spelt them. None if one was never said."""
        found = _spelt(action.arguments, earlier)
        wanted = {name for name, value in action.arguments.items() if value}
        return found if found.keys() >= wanted.union(self._required(action.tool)) else None

    def arguments(self, action: Action, earlier: Sequence[Message]) -> dict[str, str] | None:
        """Those, and each of the tool's others that is a detail which the dialogue gave."""
        if (found := self.said(action, earlier)) is None:
            return None
        names = self._tools[action.tool].arguments
        if missing := (names.keys() - found.keys()) & self._details.keys():
            details = given(self._details, earlier)
            found |= _spelt({name: details[name] for name in missing & details.keys()}, earlier)
        return {name: found[name] for name in names if name in found}

    def has_enough(self, action: Action, arguments: Collection[str]) -> bool:
        return len(arguments) >= self._tools[action.tool].needs

    def schema(self, name: str) -> dict[str, Any]:
        if name == OTHER_TOOL:
            return tool_schema(name, "A step that a human agent took in another system.", {}, [])
        tool = self._tools[name]
        properties = {k: {"type": "string", "description": v} for k, v in tool.arguments.items()}
        return tool_schema(name, tool.description, properties, self._required(name))

    def _required(self, tool: str) -> list[str]:
        own = [pattern.groupindex for name, pattern in self._patterns if name == tool]
        return [key for key in self._tools[tool].arguments if all(key in groups for groups in own)]


def changes_something(tool: str) -> bool:
    """Going by its name, which is all that a log tells of a tool."""
    return not READING["lookup_tool"].search(tool.lower())


def is_event(call_id: str) -> bool:
    return call_id.startswith(ID_PREFIX)


def tool_schema(
    name: str, description: str, properties: dict[str, Any], required: list[str]
) -> dict[str, Any]:
    parameters = {"type": "object", "properties": properties, "required": required}
    about = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": about}


def as_said(value: str, texts: Iterable[str]) -> str | None:
    """A value as the first of these texts that has it spells it, so that a model can copy it.

    Case, spacing and punctuation may differ. The words and their order may not.
    """
    wanted = [_spelling(token) for token in _TOKEN.findall(value)]
    for text in texts if wanted else ():
        if wanted[0] not in text.lower():
            continue
        tokens = list(_TOKEN.finditer(text))
        spelt = [_spelling(token[0]) for token in tokens]
        for at in range(len(tokens)):
            if spelt[at : at + len(wanted)] == wanted:
                start, end = tokens[at].start(), tokens[at + len(wanted) - 1].end()
                # The "#" of an order number and the "(" of a phone number belong to them.
                start -= text[start - 1 : start] == value[0] and not value[0].isalnum()
                return text[start:end]
    return None


def _spelt(values: dict[str, str], earlier: Sequence[Message]) -> dict[str, str]:
    """Those that were said, in the customer's latest spelling if there is one."""
    texts = [m.content for m in reversed(earlier) if m.role == "user"]
    texts += (m.content for m in reversed(earlier) if m.role != "user")
    return {name: said for name, value in values.items() if (said := as_said(value, texts))}


def _spelling(token: str) -> str:
    return token.lower().removesuffix(".00")


def _compile(pattern: str, where: str) -> re.Pattern[str]:
    try:
        return re.compile(rf"(?:{re.compile(pattern).pattern})[ .。!]*", re.IGNORECASE)
    except re.error as error:
        raise ValueError(f"`{where}`: {pattern!r} is no regular expression: {error}") from error


def _tool(name: str, entry: object, taken: Collection[str]) -> _Tool:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise ValueError(f"`tools.{name}`: a name has 1 to 64 letters, digits, `_` or `-`")
    if name in taken or name == OTHER_TOOL:
        raise ValueError(f"`tools.{name}`: the shop has another tool of this name")
    try:
        tool = msgspec.convert(entry, _Tool)
    except msgspec.ValidationError as error:
        raise ValueError(f"`tools.{name}`: {error}") from error
    if tool.needs > len(tool.arguments):
        raise ValueError(f"`tools.{name}`: it `needs` more `arguments` than it has")
    return tool


def _detail(name: str, entry: object) -> Detail:
    try:
        found = msgspec.convert(entry, _Detail)
        return Detail.of(found.called, found.shape, found.labelled_shape, unasked=found.unasked)
    except (msgspec.ValidationError, re.error) as error:
        raise ValueError(f"`details.{name}`: {error}") from error


def _checked(name: str, tool: _Tool, pattern: re.Pattern[str]) -> re.Pattern[str]:
    if unknown := sorted(pattern.groupindex.keys() - tool.arguments.keys()):
        raise ValueError(f"`tools.{name}`: the group `{unknown[0]}` is not among its `arguments`")
    return pattern
