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
_TURN = re.compile(
    r"(?:\A|\n)\s*(SYSTEM|USER|ASSISTANT|FUNCTION RESPONSE|Human|Assistant):(?: |\Z)"
    r"|<\|(?:im_start|start_header_id)\|>(\w+)(?:<\|end_header_id\|>)?"
)
_PADDING = re.compile(r"<\|(?:endoftext|im_end|eot_id|begin_of_text)\|>")
_TEMPLATE = re.compile(r"<\|\w+\|>|\[INST\]|<start_of_turn>")
_OTHER_CALL = re.compile(r"\[[\w .-]+\((\w+=.*)?\)\]\Z|\[TOOL_CALLS|<\|python_tag|<function=", re.S)


def settled(messages: Sequence[Message], *, is_bot: bool = False) -> list[Message]:
    """With tags read, and one prompt first. With no bot, `system` is a help desk's aside."""
    prompts = [m.content for m in takewhile(lambda m: m.role == "system", messages)]
    done = [Message("system", "\n\n".join(filter(None, prompts)))] if any(prompts) else []
    for message in messages[len(prompts) :]:
        if message.role == "system":
            done.append(message if prompts or is_bot else replace(message, role="note"))
        elif "<" in message.content or message.content.startswith("["):
            done += _untagged(message)
        else:
            done.append(message)
    return done


def is_chat(text: Any) -> bool:
    return isinstance(text, str) and bool(_TURN.match(text) or _TEMPLATE.search(text))


def turns_in(text: Any) -> Any:
    """The messages of a chat that is one text: Glaive's, Anthropic's, ChatML or Llama 3's."""
    if not is_chat(text):
        return text
    if _TEMPLATE.search(_TURN.sub("", text := _PADDING.sub("", text))):
        raise ValueError("the text has a chat template's tokens: export it as `messages`")
    if not _TURN.match(text):
        return text
    pieces = _TURN.split(text)
    turns = zip(pieces[1::3], pieces[2::3], map(str.strip, pieces[3::3]), strict=True)
    return [[(label or token).split()[0].lower(), said] for label, token, said in turns if said]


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
        if _OTHER_CALL.match(text):
            raise ValueError("a tool call is not JSON with a `name` and `arguments`")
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
