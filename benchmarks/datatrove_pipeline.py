"""datatrove's side of `ingest.py`, which runs this in datatrove's own environment.

Its default PII formatter and MinHash settings, with the fastest tokenizer and no compression.
"""

import json
import sys
import time
from pathlib import Path

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.dedup import minhash
from datatrove.pipeline.formatters import PIIFormatter
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter
from datatrove.utils.word_tokenizers import WordTokenizer


class Split(WordTokenizer):
    def word_tokenize(self, text):
        return text.split()

    def sent_tokenize(self, text):
        raise NotImplementedError

    def span_tokenize(self, text):
        raise NotImplementedError


def as_document(reader, chat, path, number):
    return {"id": chat["id"], "text": "\n".join(m["content"] for m in chat["messages"])}


def main(logs, folder):
    redacted, signatures, pairs, removals = (
        str(folder / name) for name in ("redacted", "signatures", "pairs", "removals")
    )
    stages = {
        "read, redact, sign": [
            JsonlReader(str(logs.parent), glob_pattern=logs.name, adapter=as_document),
            PIIFormatter(),
            JsonlWriter(redacted, compression=None),
            minhash.MinhashDedupSignature(signatures, language=Split()),
        ],
        "buckets": [minhash.MinhashDedupBuckets(signatures, pairs)],
        "cluster": [minhash.MinhashDedupCluster(pairs, removals)],
        "filter": [JsonlReader(redacted), minhash.MinhashDedupFilter(removals)],
    }
    seconds = {}
    for number, (name, steps) in enumerate(stages.items()):
        tasks = minhash.MinhashConfig().num_buckets if name == "buckets" else 1
        log = str(folder / f"log{number}")
        start = time.process_time()
        stats = LocalPipelineExecutor(steps, tasks=tasks, workers=1, logging_dir=log).run()
        seconds[name] = time.process_time() - start
    counts = stats.stats[-1].stats
    read, duplicates = int(counts["total"].total), int(counts["dropped"].total)
    print(json.dumps({"read": read, "duplicates": duplicates, "seconds": seconds}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
