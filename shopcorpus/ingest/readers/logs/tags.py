"""Thoughts, calls, results and whole chats that are written into a message's text."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from shopcorpus.ingest.readers.logs.dialects import decoded, pick, schemas
from shopcorpus.ingest.readers.logs.messages import call_of, result_of
from shopcorpus.schemas.conversation import Message

# A chat template often writes the opening tag itself.
_THOUGHT = re.compile(r"\s*(?:<think(?:ing)?>)?(.*?)</think(?:ing)?>", re.DOTALL)
_CALL = re.compile(r"<(?:tool_call|functioncall)>(.*?)(?:</(?:tool_call|functioncall)>|\Z)", re.S)
_RESULT = re.compile(r"<tool_response>(.*?)</tool_response>", re.DOTALL)
_TOOLS = re.compile(r"<tools>(.*?)</tools>|^(\{\n.*?^\})", re.DOTALL | re.MULTILINE)
_TURN = re.compile(r"(?:\A|\n)\s*(SYSTEM|USER|ASSISTANT|FUNCTION RESPONSE|Human|Assistant): ")


def settled(messages: Sequence[Message], *, is_bot: bool = False) -> list[Message]:
    """With tags read, and one prompt first. With no bot, `system` is a help desk's aside."""
    prompts = [m.content for m in takewhile(lambda m: m.role == "system", messages)]
    done = [Message("system", "\n\n".join(filter(None, prompts)))] if any(prompts) else []
    for message in messages[len(prompts) :]:
        if message.role == "system":
            done.append(message if prompts or is_bot else replace(message, role="note"))
        else:
            done += _untagged(message) if "<" in message.content else [message]
    return done


def turns_in(text: Any) -> Any:
    """The messages of a chat that is one text, as Glaive's and Anthropic's datasets have it."""
    if not isinstance(text, str) or not _TURN.match(text):
        return text
    pieces = _TURN.split(text.replace("<|endoftext|>", ""))
    turns = zip(pieces[1::2], pieces[2::2], strict=True)
    return [{"role": role.split()[0].lower(), "content": said.strip()} for role, said in turns]


def tools_in(prompt: str) -> tuple[dict[str, Any], ...]:
    """The schemas that Hermes and Glaive list in the prompt."""
    if "<tools>" not in prompt and "following functions" not in prompt:
        return ()
    blocks = (listed or alone for listed, alone in _TOOLS.findall(prompt))
    found = (_loaded(block) or list(map(_loaded, block.splitlines())) for block in blocks)
    return schemas(list(found))


def _untagged(message: Message) -> Iterator[Message]:
    text = message.content
    if message.role != "assistant" and text.lstrip().startswith("<tool_response>"):
        for block in _RESULT.findall(text) or [text.partition(">")[2]]:
            result = _loaded(block)
            content = result_of(result) if pick(result, "name") and "content" in result else block
            yield replace(message, role="tool", content=content.strip(), observation="logged")
        return
    if message.role == "assistant":
        if "</think" in text and (thought := _THOUGHT.match(text)):
            text = text[thought.end() :].lstrip()
            message = replace(message, content=text, thought=message.thought or thought[1].strip())
        elif text.lstrip().startswith("<think>"):
            raise ValueError("a reply is cut short inside its <think>")
        if calls := tuple(call_of(_loaded(block)) for block in _CALL.findall(text)):
            message = replace(message, content=_CALL.sub("", text).strip(), calls=calls)
    yield message


def _loaded(text: str) -> Any:
    """These datasets write JSON, or a Python literal."""
    if isinstance(value := decoded(text), dict | list):
        return value
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        value = ast.literal_eval(text.strip().replace("'{\n", "'{").replace("\n", " "))
    return value if isinstance(value, dict | list) else None
