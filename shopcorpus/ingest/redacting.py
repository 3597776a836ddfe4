"""Redacting batches of rows, here or on workers. A row's result depends on no other row."""

import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice

from shopcorpus.ingest.renewing import renewed
from shopcorpus.privacy import Redactor
from shopcorpus.privacy.memo import forget
from shopcorpus.schemas.catalog import Product
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.orders import Customer
from shopcorpus.schemas.row import Row
from shopcorpus.warehouse.snapshot import Snapshot
from shopcorpus.warehouse.workspace import Workspace
from shopcorpus.workers import Needs, open_workers, processes

WORTH_WORKERS = 5
"""Batches. Fewer are done in the time that a process takes to start."""

Batches = Iterable[Sequence[Row]]


def redacted_here(batches: Batches, workspace: Workspace, stored: Snapshot) -> Batches:
    return map(partial(_new, Redactor(workspace.key, workspace.config.privacy, stored)), batches)


@contextmanager
def redacted(
    batches: Batches, workspace: Workspace, stored: Snapshot, *, again: bool = False
) -> Iterator[Batches]:
    """The same, on the cluster, or on every core if there are enough of them to be worth it.

    `again` is for rows that are stored already.
    """
    config, work = workspace.config, _stored if again else _new
    spread = bool(config.cluster.scheduler)
    # A model that finds names uses every core as it is, and each process would load a copy.
    if not spread and processes(workspace) > 1 and not config.privacy.ner_model:
        first = list(islice(batches := iter(batches), 1))
        # Traces take longer to read than to redact, so workers would add little but their memory.
        if not any(map(_is_from_traces, chain.from_iterable(first))):
            first += islice(batches, WORTH_WORKERS - 1)
        spread, batches = len(first) == WORTH_WORKERS, chain(iter(first), batches)
        del first
    if not spread:
        yield map(partial(work, Redactor(workspace.key, config.privacy, stored)), batches)
        return
    start, needs = partial(_start, workspace.key), partial(Needs, (Product, Customer))
    with open_workers(workspace, stored, start, needs) as workers:
        yield workers.map(work, batches)


def _is_from_traces(row: Row) -> bool:
    return isinstance(row, Dialogue) and bool(row.marks and any(m.origins for m in row.messages))


def _new(redactor: Redactor, rows: Sequence[Row]) -> list[Row]:
    """A log that an earlier release sealed passes the redactor as it is, and is then old."""
    return _stored(redactor, redactor.rows(rows))


def _stored(redactor: Redactor, rows: Sequence[Row]) -> list[Row]:
    return [renewed(row, redactor) if isinstance(row, Dialogue) else row for row in rows]


def _start(key: bytes, workspace: Workspace, stored: Snapshot) -> Redactor:
    redactor = Redactor(key, workspace.config.privacy, stored)
    weakref.finalize(redactor, forget)  # A worker may live on, and its caches hold real names.
    return redactor
