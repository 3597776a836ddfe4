"""The Action-Based Conversations Dataset, in its own layout or as JSON Lines of turns."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Literal

from msgspec import Struct

from shopcorpus.ingest.reader import Reader, ReadOptions, convert
from shopcorpus.ingest.readers.logs.chats import listed
from shopcorpus.ingest.readers.logs.dialects import pick, text_of
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.conversation import Dialogue, Message, Person
from shopcorpus.schemas.row import Row

_Party = Literal["agent", "customer", "action"]
_SPLITS = ("train", "dev", "test")


class _Turn(Struct):
    party: _Party
    turn: str


class _Chat(Struct):
    example_id: int | str | None = None
    dialogue: list[_Turn] = []
    convo_id: int | str | None = None
    original: list[tuple[_Party, str]] = []
    scenario: dict[str, Any] | None = None


def _detect(source: Source) -> bool:
    values = (chat.value for chat in listed((Item(1, v) for v in source.peek()), *_SPLITS))
    layouts = ({"example_id", "dialogue"}, {"convo_id", "original"})
    return any(isinstance(v, dict) and any(keys <= v.keys() for keys in layouts) for v in values)


def _message(party: _Party, text: str) -> Message:
    if party == "action":
        return Message("tool", text, observation="logged")
    return Message("user" if party == "customer" else "assistant", text)


def _customer(scenario: dict[str, Any]) -> Person:
    paths = (f"personal.{key}" for key in ("customer_name", "email", "phone", "username"))
    return Person(
        "user", *(text_of(pick(scenario, path)) for path in (*paths, "order.full_address"))
    )


def _dialogue(source: Source, options: ReadOptions, chat: _Chat, line: int) -> Dialogue:
    number = chat.example_id if chat.convo_id is None else chat.convo_id
    if number is None:
        raise ValueError("the record has neither `example_id` nor `convo_id`")
    turns = chat.original or [(turn.party, turn.turn) for turn in chat.dialogue]
    return Dialogue(
        id=options.row_id("abcd", str(number)),
        source=source.name,
        line=line,
        source_id=str(number),
        messages=tuple(_message(*turn) for turn in turns),
        people=(_customer(chat.scenario),) if chat.scenario else (),
    )


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    for source in sources:
        items = listed(source.records(), *_SPLITS)
        yield from convert(source, items, _Chat, partial(_dialogue, source, options))


READER = Reader(name="abcd", detect=_detect, read=_read)
