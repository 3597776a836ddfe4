"""Tells apart the formats that `chats.py` reads: OpenAI's and its kin, the plain one, ShareGPT."""

from functools import partial
from typing import Any

from shopcorpus.ingest.reader import Reader
from shopcorpus.ingest.readers.logs import served, tau2
from shopcorpus.ingest.readers.logs.chats import has_keys, read_chats
from shopcorpus.ingest.readers.logs.dialects import KEYS, LAYOUTS, pick
from shopcorpus.ingest.readers.logs.tags import is_chat
from shopcorpus.ingest.readers.logs.words import COLUMNS
from shopcorpus.ingest.source import Source


def _first_messages(source: Source, key: str) -> list[dict[str, Any]]:
    lists = (pick(record, key) for record in source.peek())
    return [m for found in lists if isinstance(found, list) for m in found if isinstance(m, dict)]


def _is_openai(source: Source) -> bool:
    if served.READER.detect(source):
        return False
    if has_keys(source, LAYOUTS) and not has_keys(source, ["conversations"]):
        return True
    if any(pick(r, *KEYS["request"]) or is_chat(pick(r, "prompt")) for r in source.peek()):
        return True
    steps = (m for m in _first_messages(source, "steps") if m.keys() >= {"role", "content"})
    is_run = any("tool_input" in step or step["role"] == "system" for step in steps)
    if is_run and all(pick(r, *KEYS["chat"]) is pick(r, "steps") for r in source.peek()):
        return True
    return not tau2.READER.detect(source) and any(
        m.keys() & {"tool_calls", "function_call", "parts", "lc"}
        or m.get("role") in ("system", "developer")
        or m.get("type") in ("human", "ai")
        or ("role" in m and "content" in m and (key != "messages" or type(m["content"]) is list))
        for key in ("messages", "conversation", "contents", "prompt")
        for m in _first_messages(source, key)
    )


def _is_plain(source: Source) -> bool:
    if tau2.READER.detect(source) or served.READER.detect(source):
        return False
    if messages := _first_messages(source, "messages"):
        # Messages that keep their words under another key are a table's rows.
        own = (m for m in messages if "role" in m)
        return any("content" in m or m.keys().isdisjoint(COLUMNS["text"]) for m in own)
    return any(isinstance(record, dict) and "messages" in record for record in source.peek())


def _is_sharegpt(source: Source) -> bool:
    turns = _first_messages(source, "conversations")
    return any("from" in turn or turn.keys() >= {"role", "content"} for turn in turns)


# The plain format is a subset of OpenAI's, and a dialogue has the same id in either.
READERS = [
    Reader(name="openai", detect=_is_openai, read=partial(read_chats, "plain")),
    Reader(name="plain", detect=_is_plain, read=partial(read_chats, "plain")),
    Reader(name="sharegpt", detect=_is_sharegpt, read=partial(read_chats, "sharegpt")),
]
