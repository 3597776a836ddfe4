"""Messages in a model's dialect, and the layouts of fine-tuning files."""

from functools import partial

from shopcorpus.ingest.reader import Reader
from shopcorpus.ingest.readers.logs import tau2
from shopcorpus.ingest.readers.logs.chats import first_messages, first_records, read_chats
from shopcorpus.ingest.readers.logs.dialects import pick
from shopcorpus.ingest.source import Source

_LAYOUTS = (
    "traj", "chosen rejected", "preferred_output", "response_chosen", "prompt completion label",
    "instruction output history", "instruction output system", "system chat",
)  # fmt: skip
_LISTS = ("messages", "conversation", "contents", "prompt")


def _detect(source: Source) -> bool:
    records = (record for record in first_records(source) if "conversations" not in record)
    if any(record.keys() >= set(keys.split()) for record in records for keys in _LAYOUTS):
        return True
    if any(
        "run_type" not in record and pick(record, "request.messages", "inputs.messages")
        for record in first_records(source)
    ):
        return True
    return not tau2.READER.detect(source) and any(
        m.keys() & {"tool_calls", "function_call", "parts", "lc"}
        or m.get("role") in ("system", "developer")
        or m.get("type") in ("human", "ai")
        or ("role" in m and "content" in m and (key != "messages" or type(m["content"]) is list))
        for key in _LISTS
        for m in first_messages(source, key)
    )


# The plain format is a subset of this one, and a dialogue has the same id in either.
READER = Reader(name="openai", detect=_detect, read=partial(read_chats, "plain"))
