"""The logs that `serve` and `chat` write: the plain format with our own messages, and a seal."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from shopcorpus.ingest.reader import Reader, ReadOptions, convert
from shopcorpus.ingest.source import Source
from shopcorpus.privacy.seal import Sealed, seal
from shopcorpus.schemas.conversation import Dialogue, Message, Person, ServedChannel
from shopcorpus.schemas.row import Row

_MARK = "served_format"


class Served(Struct, kw_only=True, frozen=True):
    served_format: Literal[1] = 1
    id: str
    models: tuple[str, ...]
    """Who wrote its replies: one, unless it went on under another after a restart."""
    channel: ServedChannel
    """Whether a client or the simulated shop ran the calls."""
    started_at: datetime
    updated_at: datetime
    customer_id: str | None = None
    known_by: tuple[Annotated[str, Meta(pattern="^[0-9a-f]{20}$")], ...] = ()
    """Keyed hashes, as of the request's `user`, by which an erasure finds it."""
    rating: str | None = None
    messages: tuple[Message, ...]
    tools: tuple[dict[str, Any], ...] = ()
    """The client's, or the bot's. Their prompt is among the messages."""
    redaction: int = 1
    seal: str = ""

    def dialogue(self) -> Dialogue:
        return Dialogue(
            id=ReadOptions().row_id("served", self.id),
            source_id=self.id,
            messages=self.messages,
            tools=self.tools,
            customer_id=self.customer_id,
            people=tuple(Person("assistant", username=model) for model in self.models),
            started_at=self.started_at,
            updated_at=self.updated_at,
            channel=self.channel,
            rating=self.rating,
            known_by=self.known_by,
            redaction=self.redaction,
        )

    def sealed(self, key: bytes) -> "Served":
        return replace(self, seal=seal(self.dialogue(), key))


def _detect(source: Source) -> bool:
    return any(isinstance(record, dict) and _MARK in record for record in source.peek())


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    def make(log: Served, line: int) -> Sealed:
        sealed = Sealed(**asdict(log.dialogue()), seal=log.seal)
        return replace(sealed, id=options.row_id("served", log.id), source=source.name, line=line)

    for source in sources:
        yield from convert(source, source.records(), Served, make)


READER = Reader(name="served", detect=_detect, read=_read)
