"""Any table, or JSON records, with a customer's message and the shop's reply in each row."""

from collections.abc import Iterator, Mapping

from shopcorpus.ingest.columns import ADDRESSES, Columns
from shopcorpus.ingest.readers.logs.spelling import sentences
from shopcorpus.ingest.readers.logs.table import table_reader
from shopcorpus.ingest.readers.logs.words import COLUMNS, PAIR_COLUMNS
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.ids import stable_id

_SHARED = ("dialogue", "customer", "customer_name", "time", "rating", "brand", "channel")


class _Pairs(Columns):
    def read(self, source: Source, mapping: Mapping[str, str]) -> Iterator[Item]:
        """Each row as two rows of a table of messages."""
        first_lines: dict[str, int] = {}
        for line, row, error in super().read(source, mapping):
            if error:
                yield Item(line, row, error)
                continue
            question = f"{sentences(row['question'])}\n\n{row.get('input', '')}".strip()
            shared = {field: row[field] for field in _SHARED if field in row}
            if not (question and row["answer"].strip()):
                error = f"the {'answer' if question else 'question'} is empty"
            elif "dialogue" not in row:
                id_ = shared["dialogue"] = stable_id(question, row["answer"].strip(), shared)
                if id_ in first_lines:
                    error = f"the row repeats line {first_lines[id_]}"
                first_lines.setdefault(id_, line)
            if error:
                yield Item(line, row, error)
            else:
                shared[ADDRESSES] = row.get(ADDRESSES, "")
                shared["rating"] = row.get("verdict") or row.get("rating", "")
                yield Item(line, shared | {"role": "user", "text": question})
                yield Item(line, shared | {"role": "assistant", "text": row["answer"]})


_NAMES = PAIR_COLUMNS | {field: COLUMNS[field] for field in _SHARED}
READER = table_reader("pairs", _Pairs(_NAMES, ("question", "answer"), with_addresses=True))
