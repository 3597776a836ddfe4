"""The Action-Based Conversations Dataset, as JSON Lines."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal

import msgspec

from shopcorpus.ingest.reader import Reader, ReadOptions, reject
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.conversation import Dialogue, Message
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.row import Row


class _Turn(msgspec.Struct):
    party: Literal["agent", "customer", "action"]
    turn: str


class _Chat(msgspec.Struct):
    example_id: int
    dialogue: list[_Turn]


def _detect(source: Source) -> bool:
    values = (item.value for item in islice(source.records(), 20))
    return any(isinstance(value, dict) and "example_id" in value for value in values)


def _message(turn: _Turn) -> Message:
    if turn.party == "action":
        return Message("tool", turn.turn, observation="logged")
    return Message("user" if turn.party == "customer" else "assistant", turn.turn)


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
                id=stable_id("abcd", str(chat.example_id)),
                source=source.name,
                line=line,
                source_id=str(chat.example_id),
                messages=tuple(map(_message, chat.dialogue)),
            )


READER = Reader(name="abcd", detect=_detect, read=_read)
