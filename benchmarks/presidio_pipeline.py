"""Presidio's side of `ingest.py`, which runs this in Presidio's own environment.

Its default recognisers and model, in batches, with each dialogue as one text: that is its fastest.
"""

import json
import sys
import time
from itertools import islice
from pathlib import Path

from presidio_analyzer import AnalyzerEngine, BatchAnalyzerEngine
from presidio_anonymizer import AnonymizerEngine


def main(logs, count):
    analyzer, anonymizer = BatchAnalyzerEngine(AnalyzerEngine()), AnonymizerEngine()
    analyzer.analyze_iterator(["Hello, I am Ada Lovelace."], "en")
    start = time.process_time()
    with logs.open(encoding="utf-8") as file:
        chats = [json.loads(line)["messages"] for line in islice(file, count)]
    texts = ["\n".join(message["content"] for message in chat) for chat in chats]
    for text, found in zip(texts, analyzer.analyze_iterator(texts, "en", 32), strict=True):
        anonymizer.anonymize(text, found)
    seconds = {"read, redact": time.process_time() - start}
    print(json.dumps({"read": len(texts), "duplicates": 0, "seconds": seconds}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
