"""The formats with a whole chat in each record: logs, and the layouts of fine-tuning files."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from shopcorpus.ingest.dates import parse_time
from shopcorpus.ingest.mentions import addresses_of
from shopcorpus.ingest.reader import ReadOptions, convert
from shopcorpus.ingest.readers.logs.cleaning import clean
from shopcorpus.ingest.readers.logs.dialects import KEYS, decoded, pick, schemas, text_of
from shopcorpus.ingest.readers.logs.messages import exchange, parse
from shopcorpus.ingest.readers.logs.spelling import identifier
from shopcorpus.ingest.readers.logs.tags import settled, tools_in, turns_in
from shopcorpus.ingest.source import Item, Source
from shopcorpus.ingest.traces.stitching import Stitcher
from shopcorpus.schemas.conversation import Answer, Dialogue, Media, Message, Score
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.row import Row

Chat = dict[str, Any]
_LABELS = {"true": True, "false": False}


class _Facts(msgspec.Struct, gc=False):
    id: str | int | None = None
    conversation_id: str | int | None = None
    customer_id: str | int | None = None
    started_at: str | float | None = None
    created_at: str | float | None = None
    brand: str | None = None
    channel: str | None = None
    rating: str | int | float | None = None


class _Said(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    role: Literal["user", "assistant"]
    content: str


_USUAL = {*_Facts.__struct_fields__, "messages"}


def first_records(source: Source) -> list[Chat]:
    return [r for r in source.peek() if isinstance(r, dict)] or [dict.fromkeys(source.header())]


def records_of(source: Source) -> Iterator[Item]:
    return source.records() if source.peek() or not source.header() else source.rows()


def first_messages(source: Source, *keys: str) -> list[dict[str, Any]]:
    """The messages that the file's first records hold under one of `keys`."""
    lists = (pick(record, *keys) for record in source.peek())
    return [m for found in lists if isinstance(found, list) for m in found if isinstance(m, dict)]


def read_chats(platform: str, sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    """A row with no id of a chat's may be one turn of a chat that other rows carry on."""
    with Stitcher(platform, options) as stitcher:
        for source in sources:
            dated = dataclasses.replace(options, date_order=options.date_order or source.date_order)
            make = partial(_dialogue, platform, source.name, dated)
            for row in convert(source, records_of(source), Chat, make):
                if isinstance(row, Dialogue) and row.origins:
                    stitcher.add(row)
                else:
                    yield row
        yield from stitcher.dialogues()


def _dialogue(platform: str, name: str, options: ReadOptions, chat: Chat, line: int) -> Dialogue:
    facts = msgspec.convert(chat, _Facts, strict=False)
    tools: tuple[Chat, ...] = ()
    given = next(
        (str(id_) for id_ in (facts.id, facts.conversation_id) if id_ not in (None, "")), ""
    )
    if messages := _usual(chat):
        source_id, answers = given or stable_id(messages), []
    else:
        asked = _asked(chat, options)
        said, rejected = _answered(asked, chat, options)
        platform, source_id = _name(platform, given, chat, asked or said)
        answers = [*said[len(asked) :], *rejected] if "conversation_id" not in chat else []
        messages = _judged(list(map(_cleaned, settled(said))), settled(rejected), chat)
        prompt = messages[0].content if messages and messages[0].role == "system" else ""
        tools = schemas(pick(chat, *KEYS["tools"])) or tools_in(prompt)
    start = facts.started_at or facts.created_at
    times = (message.time for message in messages if message.role != "system")
    return Dialogue(
        id=options.row_id(platform, source_id),
        source=name,
        line=line,
        source_id=source_id,
        messages=tuple(messages),
        customer_id=None if facts.customer_id in (None, "") else str(facts.customer_id),
        started_at=parse_time(start, options.date_order) if start else next(times, None),
        brand=facts.brand,
        channel=facts.channel,
        rating=None if facts.rating is None else identifier(str(facts.rating)) or None,
        tools=tools,
        reward=min(1, max(0, float(str(chat.get("reward") or 0)))) if "traj" in chat else None,
        known_by=addresses_of(chat),
        origins=(options.row_id(source_id, answers, chat.get("history")),)
        if answers or not given
        else (),
    )


def _usual(chat: Chat) -> list[Message]:
    """Nearly every record of a log is this simple, and the general case costs thrice as much."""
    with suppress(msgspec.ValidationError):
        said = msgspec.convert(chat.get("messages") if chat.keys() <= _USUAL else None, list[_Said])
        if "<" not in "".join([m.content for m in said]):
            return [Message(m.role, clean(m.content)) for m in said]
    return []


def _asked(chat: Chat, options: ReadOptions) -> list[Message]:
    asked = pick(chat, *KEYS["chat"])
    if asked is None and not pick(chat, *KEYS["chosen"]) and chat.get("messages") != []:
        raise ValueError("the record has no `messages`")
    if "instruction" in chat and isinstance(asked, str):
        asked = f"{asked.strip()}\n\n{chat.get('input') or ''}".strip()
    listed = turns_in(decoded(asked))
    if not isinstance(listed, list) and pick(chat, "messages", "conversations", "chat"):
        raise ValueError("the record's `messages` are not a list")
    said = parse(listed, "" if isinstance(listed, list) else "user", options)
    if isinstance(asked, str) and isinstance(history := decoded(chat.get("history")), list):
        said[:0] = parse(list(map(exchange, history)), "user", options)
    if isinstance(images := chat.get("images"), list):
        return list(_with_images(said, (url for url in images if isinstance(url, str))))
    return said


def _answered(
    asked: list[Message], chat: Chat, options: ReadOptions
) -> tuple[list[Message], list[Message]]:
    """The chat with a reply that stands apart, and the same with the rejected one."""
    if asked and asked[-1].role == "assistant" and "rejected" not in chat:
        return asked, []
    endings = (turns_in(decoded(pick(chat, *KEYS[side]))) for side in ("chosen", "rejected"))
    chosen, rejected = (parse(ending, "assistant", options) for ending in endings)
    # Some layouts repeat the whole chat in each answer.
    whole = (e if any(m.role == "user" for m in e) else asked + e for e in (chosen, rejected))
    return (next(whole), next(whole) if rejected else []) if chosen else (asked, [])


def _with_images(messages: list[Message], images: Iterator[str]) -> Iterator[Message]:
    """Each <image> stands for the next of the record's images."""
    for m in messages:
        urls = zip(range(m.content.count("<image>") * (m.role != "tool")), images, strict=False)
        media = tuple(Media(url) for _, url in urls)
        yield (
            replace(m, content=m.content.replace("<image>", "").strip(), media=media)
            if media
            else m
        )


def _cleaned(message: Message) -> Message:
    text = message.content if message.role in ("tool", "system") else clean(message.content)
    return message if text is message.content else replace(message, content=text)


def _name(platform: str, given: str, chat: Chat, said: list[Message]) -> tuple[str, str]:
    """From only what format 1 read, which took some layouts for tables, so that ids stay."""
    reply = pick(chat, "output", "completion")
    if isinstance(reply, str) and isinstance(pick(chat, *KEYS["chat"]), str) and said:
        return "table", stable_id(said[-1].content.strip(), reply.strip(), {})
    if given:
        is_table = "messages" not in chat and pick(chat, "conversation", "conversations.0.role")
        return "table" if is_table else platform, given
    text, first = repr(chat) if any(m.thought or m.media for m in said) else "", []
    for m in said:
        if m.role == "system" or m.flag or text:
            thought = m.thought if "'reasoning_content'" in text else ""
            has_links = "'image_url'" in text or "images" in chat
            media = m.media if has_links else tuple(Media("", item.name) for item in m.media)
            role = "note" if m.role == "system" else m.role
            m = replace(m, role=role, flag="", thought=thought, media=media)
        first.append(_cleaned(m))
    return platform, stable_id(first)


def _judged(messages: list[Message], rejected: list[Message], chat: Chat) -> list[Message]:
    """With what stands beside the messages: the prompt, the model, KTO's label and DPO's loser."""
    if rejected:
        pairs = enumerate(zip(messages, map(_cleaned, rejected), strict=False))
        for at, worse in [(at, b) for at, (a, b) in pairs if replace(a, flag=b.flag) != b][:1]:
            if not messages[at].role == worse.role == "assistant":
                raise ValueError("`chosen` and `rejected` differ in more than the reply")
            answer = Answer(worse.content, worse.thought, worse.calls)
            messages[at] = replace(messages[at], rejected=(answer,))
    replies = [at for at, message in enumerate(messages) if message.role == "assistant"]
    if replies and (label := str(pick(chat, "label", "kto_tag")).lower()) in _LABELS:
        score = Score("label", label, _LABELS[label])
        messages[replies[-1]] = replace(messages[replies[-1]], scores=(score,))
    for at in replies if isinstance(model := pick(chat, *KEYS["model"]), str) else ():
        messages[at] = replace(messages[at], model=model, automated="bot")
    if messages and messages[0].role != "system" and (prompt := pick(chat, *KEYS["system"])):
        messages.insert(
            0, Message("system", text_of(pick(prompt, "parts") or prompt).removeprefix("SYSTEM: "))
        )
    return messages
