"""The formats with a whole chat in each record: logs, and the layouts of fine-tuning files."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import count
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from shopcorpus.ingest.dates import parse_time
from shopcorpus.ingest.mentions import addresses_of
from shopcorpus.ingest.reader import ReadOptions, convert
from shopcorpus.ingest.readers.logs.cleaning import clean
from shopcorpus.ingest.readers.logs.dialects import KEYS, decoded, pick, schemas, text_of
from shopcorpus.ingest.readers.logs.messages import exchange, feedback, parse
from shopcorpus.ingest.readers.logs.spelling import identifier
from shopcorpus.ingest.readers.logs.tags import settled, tools_in, turns_in
from shopcorpus.ingest.source import Item, Source
from shopcorpus.ingest.traces.stitching import Stitcher
from shopcorpus.schemas.conversation import Answer, Dialogue, Media, Message, Score
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.row import Row

Chat = dict[str, Any]
_LABELS = {"true": True, "false": False}
_ONCE_TABLES = ("conversation", "conversations.0.role", "steps.0.role")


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


def has_keys(source: Source, layouts: Sequence[str]) -> bool:
    """Whether a first record has all the keys of one of these layouts."""
    return any(r.keys() >= set(keys.split()) for r in first_records(source) for keys in layouts)


def records_of(source: Source) -> Iterator[Item]:
    return source.records() if source.peek() or not source.header() else source.rows()


def listed(items: Iterable[Item], *keys: str) -> Iterator[Item]:
    """A benchmark's file is one object with lists of chats, whose numbers stand in for lines."""
    numbers = count(1)
    for item in items:
        found = item.value if isinstance(item.value, dict) else {}
        lists = [found[key] for key in keys if isinstance(found.get(key), list)]
        chats = (Item(next(numbers), chat) for own in lists for chat in own)
        yield from chats if lists else [item]


def read_chats(platform: str, sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    """A row with no id of a chat's may be one turn of a chat that other rows carry on."""
    with closing(Stitcher(platform, options)) as stitcher:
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
    given = text_of(facts.id) or text_of(facts.conversation_id)
    if messages := _usual(chat):
        source_id, answers = given or stable_id(messages), []
        # Addresses are looked for only in what is not stored.
        if all(
            m.content == raw["content"] for m, raw in zip(messages, chat["messages"], strict=True)
        ):
            chat = {**chat, "messages": ()}
    else:
        asked = _asked(chat, options)
        said, rejected = _answered(asked, chat, options)
        platform, source_id = _name(platform, given, chat, asked or said)
        answers = [*said[len(asked) :], *rejected] if "conversation_id" not in chat else []
        is_bot = bool(pick(chat, *KEYS["system"], *KEYS["tools"], *KEYS["model"]))
        messages = list(map(_cleaned, settled(said, is_bot=is_bot)))
        messages = _judged(messages, settled(rejected, is_bot=is_bot), chat)
        prompt = messages[0].content if messages and messages[0].role == "system" else ""
        tools = schemas(pick(chat, *KEYS["tools"])) or tools_in(prompt)
    start = facts.started_at or facts.created_at
    may_go_on = (answers or not given) and "traj" not in chat  # Each trial has its own reward.
    times = (message.time for message in messages if message.role != "system")
    return Dialogue(
        id=options.row_id(platform, source_id),
        source=name,
        line=line,
        source_id=source_id,
        messages=tuple(messages),
        customer_id=text_of(facts.customer_id) or None,
        started_at=parse_time(start, options.date_order) if start else next(times, None),
        brand=facts.brand,
        channel=facts.channel,
        rating=identifier(text_of(facts.rating)) or None,
        tools=tools,
        reward=min(1, max(0, float(str(chat.get("reward") or 0)))) if "traj" in chat else None,
        known_by=addresses_of(chat),
        origins=(options.row_id(source_id, answers, chat.get("history")),) if may_go_on else (),
    )


def _usual(chat: Chat) -> list[Message]:
    """Nearly every record of a log is this simple, and the general case costs thrice as much."""
    with suppress(msgspec.ValidationError):
        said = msgspec.convert(chat.get("messages") if chat.keys() <= _USUAL else None, list[_Said])
        if "<" not in (text := "".join([m.content for m in said])) and "[" not in text:
            return [Message(m.role, clean(m.content)) for m in said]
    return []


def _asked(chat: Chat, options: ReadOptions) -> list[Message]:
    asked = pick(chat, *KEYS["chat"])
    if asked is None and not pick(chat, *KEYS["chosen"]) and chat.get("messages") != []:
        raise ValueError("the record has no `messages`")
    if "instruction" in chat and isinstance(asked, str):
        asked = f"{asked.strip()}\n\n{chat.get('input') or ''}".strip()
    entries = turns_in(decoded(asked))
    if not isinstance(entries, list) and pick(chat, "messages", "conversations", "chat"):
        raise ValueError("the record's `messages` are not a list")
    said = parse(entries, "" if isinstance(entries, list) else "user", options)
    if isinstance(asked, str) and isinstance(history := decoded(chat.get("history")), list):
        said[:0] = parse(list(map(exchange, history)), "user", options)
    if isinstance(images := chat.get("images"), list):
        return list(_with_images(said, (url for url in images if isinstance(url, str))))
    return said


def _answered(
    asked: list[Message], chat: Chat, options: ReadOptions
) -> tuple[list[Message], list[Message]]:
    """The chat with a reply that stands apart, and the same with the rejected one."""
    rejected = parse(turns_in(decoded(pick(chat, *KEYS["rejected"]))), "assistant", options)
    if asked and asked[-1].role == "assistant" and "rejected" not in chat:
        return asked, rejected and asked[:-1] + rejected
    chosen = parse(turns_in(decoded(pick(chat, *KEYS["chosen"]))), "assistant", options)
    # Some layouts repeat the whole chat in each answer.
    whole = (e if any(m.role == "user" for m in e) else asked + e for e in (chosen, rejected))
    return (next(whole), next(whole) if rejected else []) if chosen else (asked, [])


def _with_images(messages: list[Message], images: Iterator[str]) -> Iterator[Message]:
    """Each <image> stands for the next of the record's images."""
    for m in messages:
        urls = zip(range(m.content.count("<image>") * (m.role != "tool")), images, strict=False)
        media = tuple(Media(url) for _, url in urls)
        text = m.content.replace("<image>", "").strip()
        yield replace(m, content=text, media=media) if media else m


def _cleaned(message: Message) -> Message:
    text = message.content if message.role in ("tool", "system") else clean(message.content)
    return message if text is message.content else replace(message, content=text)


def _name(platform: str, given: str, chat: Chat, said: list[Message]) -> tuple[str, str]:
    """From only what format 1 read, which took some layouts for tables, so that ids stay."""
    reply = pick(chat, "output", "completion", "response")
    if isinstance(reply, str) and isinstance(pick(chat, *KEYS["chat"]), str) and said:
        return "table", stable_id(said[-1].content.strip(), reply.strip(), {})
    if given:
        is_table = "messages" not in chat and pick(chat, *_ONCE_TABLES)
        return "table" if is_table else platform, given
    text, first = repr(chat) if any(m.thought or m.media for m in said) else "", []
    for m in said:
        if m.role == "system" or m.flag or m.scores or text:
            thought = m.thought if "'reasoning_content'" in text else ""
            has_links = "'image_url'" in text or "images" in chat
            media = m.media if has_links else tuple(Media("", item.name) for item in m.media)
            role = "note" if m.role == "system" else m.role
            m = replace(m, role=role, flag="", scores=(), thought=thought, media=media)
        first.append(_cleaned(m))
    return platform, stable_id(first)


def _judged(messages: list[Message], rejected: list[Message], chat: Chat) -> list[Message]:
    """With what stands beside the messages: the prompt, the model, feedback and DPO's loser."""
    for at, (better, worse) in enumerate(zip(messages, map(_cleaned, rejected), strict=False)):
        if replace(better, flag=worse.flag, scores=worse.scores) != worse:
            if not better.role == worse.role == "assistant":
                raise ValueError("`chosen` and `rejected` differ in more than the reply")
            answer = Answer(worse.content, worse.thought, worse.calls)
            messages[at] = replace(better, rejected=(answer,))
            break
    replies = [at for at, message in enumerate(messages) if message.role == "assistant"]
    scores, label = feedback(chat, "score"), str(pick(chat, "label", "kto_tag")).lower()
    # Outside KTO's layout, a label that is a number may well be a topic's.
    if label in _LABELS or (label.isdecimal() and chat.keys() & {"completion", "kto_tag"}):
        scores += (Score("label", label, _LABELS.get(label)),)
    if replies and scores:
        last = messages[replies[-1]]
        messages[replies[-1]] = replace(last, scores=last.scores + scores)
    for at in replies if isinstance(model := pick(chat, *KEYS["model"]), str) else ():
        messages[at] = replace(messages[at], model=model, automated="bot")
    if messages and messages[0].role != "system" and (prompt := pick(chat, *KEYS["system"])):
        text = text_of(pick(prompt, "parts") or prompt)
        messages.insert(0, Message("system", text.removeprefix("SYSTEM: ")))
    return messages
