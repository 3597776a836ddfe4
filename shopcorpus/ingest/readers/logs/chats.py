"""What the formats with one whole dialogue per record share."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from msgspec import Struct

from shopcorpus.ingest.dates import parse_time
from shopcorpus.ingest.mentions import addresses_of
from shopcorpus.ingest.reader import ReadOptions, convert
from shopcorpus.ingest.readers.logs.spelling import identifier
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.conversation import Dialogue, Message
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.row import Row


class Chat(Struct, kw_only=True, gc=False):
    """The fields that may stand beside the messages."""

    id: str | int | None = None
    conversation_id: str | int | None = None
    customer_id: str | int | None = None
    started_at: str | float | None = None
    created_at: str | float | None = None
    brand: str | None = None
    channel: str | None = None
    rating: str | int | float | None = None


C = TypeVar("C", bound=Chat)


def first_messages(source: Source, key: str) -> list[dict[str, Any]]:
    """The messages that the file's first records hold under `key`."""
    lists = (record.get(key) for record in source.peek() if isinstance(record, dict))
    return [m for found in lists if isinstance(found, list) for m in found if isinstance(m, dict)]


def read_chats(
    platform: str,
    shape: type[C],
    messages_of: Callable[[C, ReadOptions], list[Message]],
    sources: Sequence[Source],
    options: ReadOptions,
) -> Iterator[Row]:
    addresses: tuple[str, ...] = ()

    def noted(item: Item) -> Item:
        nonlocal addresses
        addresses = () if item.error else addresses_of(item.value)
        return item

    def make(chat: C, line: int) -> Dialogue:
        messages = tuple(messages_of(chat, options))
        given = chat.conversation_id if chat.id in (None, "") else chat.id
        source_id = stable_id(messages) if given in (None, "") else str(given)
        start = chat.started_at or chat.created_at
        started_at = parse_time(start, options.date_order) if start else None
        return Dialogue(
            id=options.row_id(platform, source_id),
            source=name,
            line=line,
            source_id=source_id,
            messages=messages,
            customer_id=None if chat.customer_id in (None, "") else str(chat.customer_id),
            started_at=started_at or (messages[0].time if messages else None),
            brand=chat.brand,
            channel=chat.channel,
            rating=None if chat.rating is None else identifier(str(chat.rating)) or None,
            known_by=addresses,
        )

    for source in sources:
        name = source.name
        yield from convert(source, map(noted, source.records()), shape, make)
