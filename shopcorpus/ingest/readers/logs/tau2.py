"""The results of tau2-bench: one dialogue per simulation, with its reward."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Any

from msgspec import Meta, Struct

from shopcorpus.ingest.dates import parse_time
from shopcorpus.ingest.reader import Reader, ReadOptions, convert
from shopcorpus.ingest.readers.logs.chats import listed
from shopcorpus.ingest.readers.logs.messages import parse
from shopcorpus.ingest.readers.logs.tags import settled
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.conversation import Dialogue, Message
from shopcorpus.schemas.row import Row


class _Reward(Struct):
    reward: Annotated[float, Meta(ge=0, le=1)]


class _Simulation(Struct):
    id: str | int
    messages: list[dict[str, Any]]
    reward_info: _Reward | None = None
    start_time: str | None = None


def _is_results(value: Any) -> bool:
    return isinstance(value, dict) and (
        "simulations" in value or {"task_id", "messages", "reward_info"} <= value.keys()
    )


def _customer_id(messages: Sequence[Message]) -> str | None:
    """The first user that the agent found or looked up without an error."""
    results = {m.call_id: m.content for m in messages if not m.content.startswith("Error")}
    for call in (call for message in messages for call in message.calls if call.id in results):
        if call.name.startswith("find_user_id"):
            return results[call.id]
        if "user_id" in call.arguments:
            return str(call.arguments["user_id"])
    return None


def _dialogue(source: Source, options: ReadOptions, run: _Simulation, line: int) -> Dialogue:
    entries = [
        m | {"call_id": m.get("id"), "content": m.get("content") or ""} for m in run.messages
    ]
    messages = tuple(settled(parse(entries, "", options)))
    return Dialogue(
        id=options.row_id("tau2", str(run.id)),
        source=source.name,
        line=line,
        source_id=str(run.id),
        messages=messages,
        customer_id=_customer_id(messages),
        started_at=parse_time(run.start_time),
        reward=run.reward_info.reward if run.reward_info else None,
    )


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    for source in sources:
        items = listed(source.records(), "simulations")
        yield from convert(source, items, _Simulation, partial(_dialogue, source, options))


READER = Reader(name="tau2", detect=lambda source: any(map(_is_results, source.peek())), read=_read)
