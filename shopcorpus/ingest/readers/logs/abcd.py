"""The Action-Based Conversations Dataset, in its own layout or as JSON Lines of turns."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from typing import Literal

from msgspec import Struct, field

from shopcorpus.ingest.reader import Reader, ReadOptions, convert
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.conversation import Dialogue, Message, Person
from shopcorpus.schemas.row import Row

_Party = Literal["agent", "customer", "action"]
_SPLITS = ("train", "dev", "test")


class _Turn(Struct):
    party: _Party
    turn: str


class _Personal(Struct):
    customer_name: str = ""
    email: str = ""
    phone: str = ""
    username: str = ""


class _Order(Struct):
    full_address: str = ""


class _Scenario(Struct):
    personal: _Personal = field(default_factory=_Personal)
    order: _Order = field(default_factory=_Order)


class _Chat(Struct):
    example_id: int | str | None = None
    dialogue: list[_Turn] = []
    convo_id: int | str | None = None
    original: list[tuple[_Party, str]] = []
    scenario: _Scenario | None = None


def _chats(item: Item, numbers: Iterator[int]) -> list[Item]:
    """The full dataset is one object that holds a list for each split."""
    splits = [item.value.get(split) for split in _SPLITS] if isinstance(item.value, dict) else []
    chats = [chat for split in splits if isinstance(split, list) for chat in split]
    return [Item(next(numbers), chat) for chat in chats] or [item]


def _detect(source: Source) -> bool:
    values = (chat.value for value in source.peek() for chat in _chats(Item(1, value), count()))
    layouts = ({"example_id", "dialogue"}, {"convo_id", "original"})
    return any(isinstance(v, dict) and any(keys <= v.keys() for keys in layouts) for v in values)


def _message(party: _Party, text: str) -> Message:
    if party == "action":
        return Message("tool", text, observation="logged")
    return Message("user" if party == "customer" else "assistant", text)


def _customer(scenario: _Scenario) -> Person:
    known = scenario.personal
    address = scenario.order.full_address
    return Person("user", known.customer_name, known.email, known.phone, known.username, address)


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
        numbers = count(1)
        items = (chat for item in source.records() for chat in _chats(item, numbers))
        yield from convert(source, items, _Chat, partial(_dialogue, source, options))


READER = Reader(name="abcd", detect=_detect, read=_read)
