"""The ingest stage: detect, read, redact, store."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from shopcorpus.errors import InputError
from shopcorpus.ingest.files import find_files
from shopcorpus.ingest.privacy import Redactor
from shopcorpus.ingest.reader import Reader, ReadOptions, readers
from shopcorpus.ingest.source import Source
from shopcorpus.progress import progress
from shopcorpus.schemas.row import Record, Reject, Row
from shopcorpus.warehouse.workspace import Kind, Workspace

log = logging.getLogger(__name__)

_BATCH_ROWS = 2000


class IngestReport(Record, kw_only=True, frozen=True):
    accepted: int
    rejected: int
    added: int
    updated: int
    unchanged: int


def ingest(workspace: Workspace, kind: Kind, paths: Sequence[Path]) -> IngestReport:
    options = ReadOptions(currency=workspace.config.shop.currency)
    rows = iter(
        progress(f"Reading {kind}", _read(kind, [Source(f) for f in find_files(paths)], options))
    )
    counts: Counter[str] = Counter()
    with workspace.warehouse.transaction(workspace.key) as transaction:
        redactor = Redactor(workspace.key, workspace.config.privacy, transaction.base)
        while batch := list(islice(rows, _BATCH_ROWS)):
            for row in redactor.rows(batch):
                change = transaction.put(row)
                if isinstance(row, Reject):
                    log.warning("%s, line %s: %s", row.source, row.line, row.reason)
                counts["rejected" if isinstance(row, Reject) else change] += 1
    return IngestReport(
        accepted=counts.total() - counts["rejected"],
        rejected=counts["rejected"],
        added=counts["added"],
        updated=counts["updated"],
        unchanged=counts["unchanged"],
    )


def _read(kind: Kind, sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    groups: dict[Reader, list[Source]] = {}
    for source in sources:
        reader = next((r for r in readers(kind).values() if r.detect(source)), None)
        if reader is None:
            known = ", ".join(readers(kind))
            raise InputError(f"{source.path} is in no known format of {kind} ({known}).")
        groups.setdefault(reader, []).append(source)
    for reader, group in groups.items():
        yield from reader.read(group, options)
