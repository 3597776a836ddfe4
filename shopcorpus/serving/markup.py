"""Keeps a chat template's markup out of what comes in, and out of what goes out."""

import re
from typing import TypeVar

import msgspec

from shopcorpus.llm.chat import MARKUP

T = TypeVar("T")

# Wider than our template's own, since an endpoint may use any, and a model may write half of one.
_MARKUP = re.compile(
    rf"{MARKUP.pattern}|<[|｜]|[|｜]>|\[/?(?:INST|THINK|TOOL_CALLS|TOOL_RESULTS|SYSTEM_PROMPT)\]"
    r"|</?(?:think(?:ing)?\b|thought\b|reasoning\b|tool_|tools>|function[=_>]|s>|<SYS|\w+_of_turn)",
    re.IGNORECASE,
)
_TURN_MARK = re.compile(r"<[|｜]|[|｜]>|\[/?INST\]|<\w+_of_turn>")
_INNER_VOICE = re.compile(r'^\W*thought\W{0,2}:|"name": ?"[\w-]+", ?"arguments":', re.I | re.M)
_LOOKALIKES = str.maketrans("<>[]", "‹›⟦⟧")


def defused(value: T) -> T:
    """Text or JSON with look-alike brackets. Cutting markup out could join two halves of more."""
    return _without(_MARKUP, value)


def without_turn_marks(value: T) -> T:
    """For a prompt or a schema, whose tags are its author's. A customer's words may be in it."""
    return _without(_TURN_MARK, value)


def _without(markup: re.Pattern[str], value: T) -> T:
    text = msgspec.json.encode(value).decode()
    plain = markup.sub(lambda match: match[0].translate(_LOOKALIKES), text)
    return value if plain == text else msgspec.json.decode(plain, type=type(value))


def is_fit_to_send(text: str) -> bool:
    return bool(text.strip()) and not (_MARKUP.search(text) or _INNER_VOICE.search(text))
