"""JSON Lines of `{"id", "customer_id", "messages": [{"role", "content"}]}`.

OpenAI's reader reads it, so that a tool call far down a file is not lost.
"""

from shopcorpus.ingest.reader import Reader
from shopcorpus.ingest.readers.logs import openai, served, tau2
from shopcorpus.ingest.readers.logs.chats import first_messages
from shopcorpus.ingest.readers.logs.words import COLUMNS
from shopcorpus.ingest.source import Source


def _detect(source: Source) -> bool:
    if tau2.READER.detect(source) or served.READER.detect(source):
        return False
    if messages := first_messages(source, "messages"):
        # Messages that keep their words under another key are a table's rows.
        return any(
            "role" in m and ("content" in m or m.keys().isdisjoint(COLUMNS["text"]))
            for m in messages
        )
    return any(isinstance(record, dict) and "messages" in record for record in source.peek())


READER = Reader(name="plain", detect=_detect, read=openai.READER.read)
