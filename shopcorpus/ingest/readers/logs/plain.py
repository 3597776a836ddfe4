"""JSON Lines of `{"id", "customer_id", "messages": [{"role", "content"}]}`."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal

import msgspec

from shopcorpus.ingest.reader import Reader, ReadOptions, reject
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.conversation import Dialogue, Message
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.row import Row


class _Message(msgspec.Struct):
    role: Literal["user", "assistant", "tool", "note"]
    content: str


class _Chat(msgspec.Struct):
    id: str | int
    messages: list[_Message]
    customer_id: str | int | None = None


def _detect(source: Source) -> bool:
    values = (item.value for item in islice(source.records(), 20))
    return any(isinstance(value, dict) and "messages" in value for value in values)


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    for source in sources:
        for line, value, error in source.records():
            if error:
                yield reject(source, line, error, value)
                continue
            try:
                chat = msgspec.convert(value, _Chat)
            except msgspec.ValidationError as fault:
                yield reject(source, line, str(fault), value)
                continue
            yield Dialogue(
                id=stable_id("plain", str(chat.id)),
                source=source.name,
                line=line,
                source_id=str(chat.id),
                customer_id=None if chat.customer_id is None else str(chat.customer_id),
                messages=tuple(Message(m.role, m.content) for m in chat.messages),
            )


READER = Reader(name="plain", detect=_detect, read=_read)
