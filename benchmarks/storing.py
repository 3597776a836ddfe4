"""What reading and storing cost, and the peak memory of an ingest.

    python benchmarks/storing.py [DIALOGUES] [--redact]

Redaction is left out unless it is asked for, so that the rest can be seen.
"""

import json
import resource
import sys
import time
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from unittest.mock import patch

from msgspec.structs import replace

from shopcorpus.ingest import stage
from shopcorpus.privacy import Redactor
from shopcorpus.schemas.conversation import REDACTION
from shopcorpus.warehouse.workspace import Workspace

WORDS = (
    "order parcel refund size blue jacket when will my the arrive please thanks can you check "
    "return label sorry today week courier exchange larger smaller discount code worked broken"
)


def write_dialogues(path: Path, count: int) -> None:
    random, words = Random(0), WORDS.split()
    texts = [" ".join(random.choices(words, k=14)) for _ in range(50_000)]
    with path.open("w") as file:
        for number in range(count):
            roles = ("user", "assistant") * 4
            messages = [{"role": role, "content": random.choice(texts)} for role in roles]
            chat = {"id": number, "customer_id": f"c{number // 2}", "messages": messages}
            print(json.dumps(chat), file=file)


def as_if_redacted(_, rows):
    return [replace(row, redaction=REDACTION) for row in rows]


def main(count: int) -> None:
    with TemporaryDirectory() as folder:
        workspace = Workspace.create(Path(folder)).overridden("build", workers=1)
        path = workspace.inbox("logs") / "chats.jsonl"
        write_dialogues(path, count)
        print(f"{count:,} dialogues of {path.stat().st_size // count:,} bytes")
        for run in ("first ingest", "the same file again"):
            start = time.process_time()
            report = stage.ingest(workspace, "logs", [path])
            cost = (time.process_time() - start) / report.accepted * 1e6
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
            print(f"{run}: {cost:.0f} µs of CPU a dialogue, peak {peak:,.0f} MB")


if __name__ == "__main__":
    if "--redact" not in sys.argv:
        patch.object(Redactor, "rows", as_if_redacted).start()
    main(next((int(word) for word in sys.argv if word.isdigit()), 100_000))
