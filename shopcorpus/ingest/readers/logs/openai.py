"""OpenAI chat messages, with tool calls and content parts: records of `{"messages": [...]}`."""

from functools import partial
from typing import Any

import msgspec
from msgspec import Struct

from shopcorpus.ingest.dates import parse_time
from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers.logs import tau2
from shopcorpus.ingest.readers.logs.chats import Chat, first_messages, read_chats
from shopcorpus.ingest.readers.logs.cleaning import clean
from shopcorpus.ingest.readers.logs.spelling import keyword
from shopcorpus.ingest.readers.logs.words import BOTS, ROLES
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.conversation import Call, Media, Message, Role

# A system prompt is, like a note, something that the customer never saw.
_ROLES: dict[str, Role] = ROLES | {"system": "note", "developer": "note"}


class Function(Struct):
    name: str
    arguments: dict[str, Any] | str | None = None

    def call(self, id: str = "") -> Call:
        arguments = self.arguments or {}
        if isinstance(arguments, str):
            try:
                return Call(self.name, msgspec.json.decode(arguments, type=dict[str, Any]), id)
            except msgspec.DecodeError:
                raise ValueError("the arguments of a tool call are not a JSON object") from None
        return Call(self.name, arguments, id)


class _ToolCall(Struct):
    function: Function
    id: str | None = None


class _Part(Struct):
    type: str = "text"
    text: str | None = None
    refusal: str | None = None
    image_url: dict[str, Any] | str | None = None
    file: dict[str, Any] = {}


class _Message(Struct, gc=False):
    role: str
    content: str | list[_Part | str] | dict[str, Any] | int | float | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_ToolCall] | None = None
    function_call: Function | None = None
    tool_call_id: str | None = None
    time: str | float | None = None
    timestamp: str | float | None = None


class _Chat(Chat, gc=False):
    messages: list[_Message]


def role_of(value: str, options: ReadOptions) -> Role:
    word = keyword(value)
    if any(word == keyword(role) for role in options.agent_roles):
        return "assistant"
    if word not in _ROLES:
        raise ValueError(f"unknown role {value[:40]!r}: use user, assistant, tool or note")
    return _ROLES[word]


def _messages(chat: _Chat, options: ReadOptions) -> list[Message]:
    return [
        # Nearly every message is this simple, and the general case costs five times as much.
        Message(m.role, clean(m.content))  # type: ignore[arg-type]
        if m.role in ("user", "assistant")
        and type(m.content) is str
        and not (m.tool_calls or m.function_call or m.reasoning_content or m.time or m.timestamp)
        else _message(m, options)
        for m in chat.messages
    ]


def _message(entry: _Message, options: ReadOptions) -> Message:
    role = role_of(entry.role, options)
    calls = [call.function.call(call.id or "") for call in entry.tool_calls or ()]
    if entry.function_call:
        calls.append(entry.function_call.call())
    if entry.content is None and not (calls or entry.refusal or role == "tool"):
        raise ValueError("a message has no `content`")
    text, media = _content(entry.content if entry.content is not None else entry.refusal or "")
    return Message(
        role,
        text if role == "tool" else clean(text),
        thought=entry.reasoning_content or "",
        calls=tuple(calls),
        call_id=entry.tool_call_id or "",
        observation="logged" if role == "tool" else None,
        media=media,
        time=parse_time(entry.time or entry.timestamp, options.date_order),
        automated="bot" if keyword(entry.role) in BOTS else None,
    )


def _content(content: object) -> tuple[str, tuple[Media, ...]]:
    if not isinstance(content, list):
        return content if isinstance(content, str) else msgspec.json.encode(content).decode(), ()
    parts = [_Part(text=part) if isinstance(part, str) else part for part in content]
    texts = [part.text or part.refusal for part in parts]
    media = (_media(part) for part in parts if part.text is None and part.refusal is None)
    return "\n".join(filter(None, texts)), tuple(media)


def _media(part: _Part) -> Media:
    if not any(kind in part.type for kind in ("image", "audio", "video", "file")):
        raise ValueError(f"a content part of type {part.type[:40]!r} has no text")
    url = str(
        part.image_url.get("url", "") if isinstance(part.image_url, dict) else part.image_url or ""
    )
    if url.startswith("data:"):
        # The bytes of a picture cannot be redacted, so only its type is kept.
        return Media("", content_type=url[5:100].partition(";")[0].partition(",")[0])
    return Media(url, str(part.file.get("filename") or ""))


def _detect(source: Source) -> bool:
    return not tau2.READER.detect(source) and any(
        "role" in message
        and (
            message["role"] in ("system", "developer")
            or message.keys() & {"tool_calls", "function_call"}
            or isinstance(message.get("content"), list)
        )
        for message in first_messages(source, "messages")
    )


# The plain format is a subset of this one, and a dialogue has the same id in either.
READER = Reader(name="openai", detect=_detect, read=partial(read_chats, "plain", _Chat, _messages))
