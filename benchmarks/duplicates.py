"""Precision and recall of `find_duplicates` on planted copies, and its speed on a flood.

    python benchmarks/duplicates.py [LOGS...]

Each original gets one copy per kind of change, made before redaction and ingested after all
originals. With no LOGS, the originals are generated in English and in Chinese.
"""

import json
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random

from chats import generate

from shopcorpus.ingest.detection import make_plan
from shopcorpus.ingest.reader import ReadOptions
from shopcorpus.ingest.stage import ingest
from shopcorpus.schemas.conversation import Dialogue, Message
from shopcorpus.validators.duplicates import find_duplicates
from shopcorpus.warehouse.workspace import Workspace

DAYS = r"(?i)\b(?:mon|tues|wednes|thurs|fri)day\b|\b(?:tomorrow|yesterday)\b|明天"
# A pattern, and what one of its matches becomes.
SAME = {
    "exact copy": (r"^", ""),
    "case": (r"(?s).*[a-z].*", lambda match: match[0].upper()),
    "spacing": (r"[ ，]", " \\g<0> "),
    "greeting": (r"^", lambda match: "Hello there! " if match.string.isascii() else "你好，"),
    "typo": (r"(?<=[a-z]{2})([a-z])(?!\1)([a-z])|([一-鿿])([一-鿿])", r"\2\1\4\3"),
    "e-mail address": (r"[\w.]+@", "someone.else@"),
    "phone": (r"(?<=\) \d{3}-)\d{4}|(?<=\D13\d{5})\d{4}(?!\d)", "0199"),
}
DIFFERENT = {
    "amount": (r"(?<=\$)\d|\d(?=元| dollars)", r"\g<0>5"),
    "date": (DAYS, lambda match: "Sunday" if match[0].isascii() else "周末"),
    "negation": (
        r"\b(?:is|was|will|have|has|can) (?=[a-z]{3})|(?=可以|会)",
        lambda match: f"{match[0]}not " if match[0] else "不",
    ),
    "outcome": (
        r"\b(?:refunded|processed|updated|changed|added|sent|applied|issued)\b|补发|登记",
        lambda match: "withheld" if match[0].isascii() else "搁置",
    ),
}


def changed(chat, kind, rng):
    pattern, replacement = (SAME | DIFFERENT)[kind]
    messages = [dict(message) for message in chat["messages"]]
    places = [(m, found) for m in messages for found in re.finditer(pattern, m["content"])]
    if places:
        message, found = rng.choice(places)
        new = replacement(found) if callable(replacement) else found.expand(replacement)
        message["content"] = found.string[: found.start()] + new + found.string[found.end() :]
        yield {"id": f"{kind}/{chat['id']}", "messages": messages}


def measure(title, chats):
    rng = Random(0)
    copies = [copy for c in chats for kind in SAME | DIFFERENT for copy in changed(c, kind, rng)]
    with tempfile.TemporaryDirectory() as folder:
        logs = Path(folder, "chats.jsonl")
        logs.write_text("".join(json.dumps(chat) + "\n" for chat in chats + copies))
        workspace = Workspace.create(Path(folder, "workspace"))
        ingest(workspace, "logs", [logs])
        stored = list(workspace.warehouse.head().rows(Dialogue))
    kinds = {row.id: row.source_id.rpartition("/")[0] or "original" for row in stored}
    planted = Counter(kinds.values())
    dropped = Counter(kinds[reject.row_id] for reject in find_duplicates(stored))
    print(title)
    for kind in planted:
        wanted = "drop" if kind in SAME else "keep"
        print(f"  {kind:15} should {wanted}: {dropped[kind]:5} of {planted[kind]:5} dropped")
    right = sum(dropped[kind] for kind in SAME)
    recall = right / sum(planted[kind] for kind in SAME)
    print(f"  precision {right / dropped.total():.1%}, recall {recall:.1%}")


def read(paths):
    for reader, sources in make_plan("logs", paths, ReadOptions()).groups.items():
        for row in reader.read(sources, ReadOptions()):
            if isinstance(row, Dialogue):
                messages = [{"role": m.role, "content": m.content} for m in row.messages]
                yield {"id": row.id, "messages": messages}


def flood(count):
    """One chat over and over, with a line of colors that no two share."""
    template = tuple(Message(**message) for message in next(generate(1))["messages"])
    colors = ["red", "blue", "green", "black", "white", "pink", "gray", "navy", "brown", "beige"]
    lines = (" ".join(colors[int(digit)] for digit in f"{n:06}") for n in range(count))
    chats = [
        Dialogue(id=line, source_id="", messages=(*template, Message("user", line)))
        for line in lines
    ]
    start = time.process_time()
    dropped = sum(1 for _ in find_duplicates(chats))
    each = (time.process_time() - start) / count * 1e6
    print(f"flood of {count:,}: {each:.0f} microseconds each, {dropped} dropped")


def main(paths):
    if paths:
        measure("given logs", list(read(paths)))
        return
    for language in ("english", "chinese"):
        chats = [chat for n, chat in enumerate(generate(510, language)) if n % 50 != 49]
        measure(language, chats)
    for count in (2_000, 20_000):
        flood(count)


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
