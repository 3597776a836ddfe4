"""ShareGPT: records of `{"conversations": [{"from", "value"}]}`, with tool calls and images."""

from functools import partial

from shopcorpus.ingest.reader import Reader
from shopcorpus.ingest.readers.logs.chats import first_messages, read_chats
from shopcorpus.ingest.source import Source


def _detect(source: Source) -> bool:
    turns = first_messages(source, "conversations")
    return any("from" in turn or turn.keys() >= {"role", "content"} for turn in turns)


READER = Reader(name="sharegpt", detect=_detect, read=partial(read_chats, "sharegpt"))
