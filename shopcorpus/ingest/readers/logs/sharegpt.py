"""ShareGPT: records of `{"conversations": [{"from", "value"}]}`, with tool calls and images."""

from functools import partial

import msgspec
from msgspec import Struct, field

from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers.logs.chats import Chat, first_messages, read_chats
from shopcorpus.ingest.readers.logs.cleaning import clean
from shopcorpus.ingest.readers.logs.openai import Function, role_of
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.conversation import Media, Message


class _Turn(Struct):
    speaker: str = field(name="from")
    value: str


class _Chat(Chat):
    conversations: list[_Turn]
    images: list[str] | None = None


def _messages(chat: _Chat, options: ReadOptions) -> list[Message]:
    images = iter(chat.images or ())
    messages = []
    for turn in chat.conversations:
        if turn.speaker == "function_call":
            messages.append(_calls(turn.value))
        elif (role := role_of(turn.speaker, options)) == "tool":
            messages.append(Message(role, turn.value, observation="logged"))
        else:
            # Each <image> stands for the next of the record's images.
            urls = zip(range(turn.value.count("<image>")), images, strict=False)
            media = tuple(Media(url) for _, url in urls)
            text = turn.value.replace("<image>", "").strip() if media else turn.value
            messages.append(Message(role, clean(text), media=media))
    return messages


def _calls(value: str) -> Message:
    try:
        found = msgspec.json.decode(value, type=Function | list[Function])
    except msgspec.DecodeError:
        raise ValueError("a function_call is not JSON with a `name` and `arguments`") from None
    functions = found if isinstance(found, list) else [found]
    return Message("assistant", "", calls=tuple(function.call() for function in functions))


def _detect(source: Source) -> bool:
    return any("from" in turn for turn in first_messages(source, "conversations"))


READER = Reader(
    name="sharegpt", detect=_detect, read=partial(read_chats, "sharegpt", _Chat, _messages)
)
