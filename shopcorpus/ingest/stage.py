"""The ingest stage: detect, read, screen, redact, store."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from functools import cache
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile

from shopcorpus.errors import InputError
from shopcorpus.ingest.detection import Plan, make_plan
from shopcorpus.ingest.languages import barred_language
from shopcorpus.ingest.merging import Merger, Unread
from shopcorpus.ingest.privacy import Redactor
from shopcorpus.ingest.privacy.language import name_of
from shopcorpus.ingest.ratings import Ratings
from shopcorpus.ingest.reader import ReadOptions
from shopcorpus.ingest.readers.orders.linking import link
from shopcorpus.ingest.redacting import redacted, redacted_here
from shopcorpus.ingest.renewing import renewed
from shopcorpus.ingest.screening import FILTER_STAGE, Filter, screen, without_values
from shopcorpus.plurals import counted
from shopcorpus.progress import progress
from shopcorpus.schemas.catalog import Document, Product
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.orders import Order, Shipment
from shopcorpus.schemas.row import Record, Reject, Row
from shopcorpus.warehouse.erasures import Erased
from shopcorpus.warehouse.snapshot import Snapshot
from shopcorpus.warehouse.tables import TABLES
from shopcorpus.warehouse.workspace import Kind, Workspace
from shopcorpus.workers import batches
from shopcorpus.workers.collector import rare_collections

log = logging.getLogger(__name__)

_RECORDS: dict[Kind, type[Row]] = {
    "logs": Dialogue,
    "catalog": Product,
    "orders": Order,
    "policies": Document,
}
_DATA = (".csv", ".tsv", ".json", ".jsonl", ".xlsx", ".parquet", ".xml", ".zip")
_PERSONAL: tuple[Kind, ...] = ("logs", "orders")
"""The others have nothing to redact but their rejects."""
_BATCH_ROWS = 2000
_SHOWN = 5
_PREVIEWED = 3
_EVERYTHING = Filter()


class IngestReport(Record, kw_only=True, frozen=True):
    accepted: int
    rejected: int
    added: int
    updated: int
    unchanged: int
    """These three make up `accepted`."""
    filtered: int
    """Of `rejected`, the dialogues that a filter left out."""
    retired: int
    also: dict[str, int]
    """Rows of other tables that came along, such as the customers of orders."""
    formats: dict[str, int]
    """How many files each format read."""
    skipped: list[str]
    unmeasured: dict[str, int] = {}
    """The dialogues that their language will keep out of versions, by its code."""
    scales: dict[str, str] = {}
    """How the ratings and scores of each name were read."""


class FilePreview(Record, frozen=True):
    file: str
    container: str
    mapping: dict[str, str]


class FormatPreview(Record, frozen=True):
    format: str
    files: list[FilePreview]
    records: list[Row]
    """The first few, redacted."""


class Preview(Record, frozen=True):
    formats: list[FormatPreview]
    skipped: list[str]


def ingest(
    workspace: Workspace,
    kind: Kind,
    paths: Sequence[Path],
    options: ReadOptions | None = None,
    *,
    only: Filter = _EVERYTHING,
    replace: bool = False,
) -> IngestReport:
    """Store all that can be read, in one commit, or in none if nothing is new."""
    options = options or ReadOptions(currency=workspace.config.shop.currency)
    plan = _plan(kind, paths, options)
    ratings = Ratings(workspace.config.logs.named_scales() | dict(options.scales))
    rows = ratings.judged(row for r, group in plan.groups.items() for row in r.read(group, options))
    rejects = _Rejects(Unread({source.name for source in plan.skipped}) if replace else None)
    with (
        workspace.warehouse.transaction(workspace.key) as transaction,
        TemporaryFile(dir=workspace.root) as spool,
        rare_collections(),
        progress(f"Reading {kind}", rows) as read,
        _storable(read, only, workspace, transaction.base, spread=kind in _PERSONAL) as storable,
    ):
        _refuse_unfinished(transaction.base)
        privacy = workspace.config.privacy
        redactor = cache(lambda: Redactor(workspace.key, privacy, transaction.base))
        today, barred = datetime.now(UTC).date(), defaultdict[str, set[str]](set)
        merger = Merger(transaction, spool, today, lambda old: renewed(old, redactor()))
        fruitful, currencies = set(), Counter[str]()
        for row in storable:
            merger.put(_fit_to_keep(row))
            # The others are mostly in a measured language, and a build looks at them more closely.
            if isinstance(row, Dialogue) and row.provisional:
                barred[barred_language(row, privacy.already_redacted)].add(row.id)
            if isinstance(row, Product):
                currencies.update(v.currency for v in row.variants if v.price_minor is not None)
            if isinstance(row, Reject):
                rejects.add(row)
            else:
                fruitful.add(row.source)
        for reject in merger.finish():
            rejects.add(reject)
        changes = merger.changes[_RECORDS[kind]]
        if replace and not changes:
            raise InputError("Nothing could be read, so --replace would retire all that is stored.")
        retired = merger.retire_absent(_RECORDS[kind], rejects.unread) if rejects.unread else 0
    rejects.conclude(fruitful)
    if plan.groups and not fruitful and not rejects.total:
        names = ", ".join(reader.name for reader in plan.groups)
        log.warning("Found no rows in %s, read as %s.", ", ".join(map(str, paths)), names)
    if merger.overruled:
        log.warning("%s rows gave way to a later row with the same id.", f"{merger.overruled:,}")
    unmeasured = {code: len(ids) for code, ids in sorted(barred.items()) if code}
    _warn_of_languages(unmeasured)
    _check_currency(currencies, workspace.config.shop.currency)
    if kind == "orders" and not changes:
        changes = merger.changes[Shipment]  # They can come in a table of their own.
    return IngestReport(
        accepted=changes.total(),
        rejected=rejects.total,
        added=changes["added"],
        updated=changes["updated"],
        unchanged=changes["unchanged"],
        filtered=rejects.filtered,
        retired=retired,
        also={TABLES[r]: c.total() for r, c in merger.changes.items() if c and c is not changes},
        formats={reader.name: len(group) for reader, group in plan.groups.items()},
        skipped=list(plan.skipped.values()),
        unmeasured=unmeasured,
        scales={name: " or ".join(sorted(ways)) for name, ways in ratings.meanings.items()},
    )


def preview(
    workspace: Workspace,
    kind: Kind,
    paths: Sequence[Path],
    options: ReadOptions,
    only: Filter = _EVERYTHING,
) -> Preview:
    """How `ingest` would read these files. Nothing is written."""
    plan, formats = _plan(kind, paths, options), []
    for reader, group in plan.groups.items():
        files = [
            FilePreview(
                str(source),
                source.describe(),
                reader.columns.describe(source, options.mapping) if reader.columns else {},
            )
            for source in group
        ]
        batch = islice(reader.read(group, options), _BATCH_ROWS)
        with _storable(batch, only, workspace, workspace.warehouse.head(), spread=False) as made:
            rows = list(map(_fit_to_keep, made))
        asked_for = [row for row in rows if isinstance(row, _RECORDS[kind] | Reject)]
        formats.append(FormatPreview(reader.name, files, (asked_for or rows)[:_PREVIEWED]))
    return Preview(formats, list(plan.skipped.values()))


def _plan(kind: Kind, paths: Sequence[Path], options: ReadOptions) -> Plan:
    plan = make_plan(kind, paths, options)
    # A skipped table matters more than a skipped picture.
    for source in sorted(plan.skipped, key=lambda source: source.suffix not in _DATA)[:_SHOWN]:
        log.warning("Skipped: %s", plan.skipped[source])
    if len(plan.skipped) > _SHOWN:
        log.warning("Skipped %s more files; --json lists them.", f"{len(plan.skipped) - _SHOWN:,}")
    return plan


def _refuse_unfinished(stored: Snapshot) -> None:
    """Such an erasure has cleared every store but some files of the inbox."""
    if not all(erasure.finished for erasure in stored.manifest.erasures):
        raise InputError(
            "An erasure is not finished, and the inbox may still hold that customer. "
            "Run the same `shopcorpus erase` again, which names the files."
        )


def _warn_of_languages(amounts: dict[str, int]) -> None:
    if amounts:
        log.warning(
            "Redaction has not been measured on the language of %s, which will stay out of "
            "versions: %s. If the export is already redacted, set privacy.already_redacted = %s "
            "in shopcorpus.toml, and ingest it again.",
            counted(sum(amounts.values()), "dialogue"),
            ", ".join(f"{amount:,} in {name_of(code)}" for code, amount in amounts.items()),
            json.dumps(list(amounts)),
        )


def _check_currency(prices: Counter[str], configured: str) -> None:
    if prices and (commonest := max(prices, key=prices.__getitem__)) != configured:
        log.warning(
            "Most of these prices are in %s, but shop.currency is %s. Amounts that name no "
            "currency, as in rules and some order exports, are taken to be in that. "
            "Set it in shopcorpus.toml.",
            commonest,
            configured,
        )


@contextmanager
def _storable(
    rows: Iterable[Row], only: Filter, workspace: Workspace, stored: Snapshot, *, spread: bool
) -> Iterator[Iterator[Row]]:
    """Only redaction is spread over workers. The steps around it depend on the order of rows."""
    key = workspace.key
    erased = Erased(key, stored)
    screened = batches((screen(row, only, key) for row in link(rows, stored)), _BATCH_ROWS)
    with (
        redacted(screened, workspace, stored)
        if spread
        else nullcontext(redacted_here(screened, workspace, stored))
    ) as done:
        yield (row for batch in done for row in erased.kept_out(batch))


def _fit_to_keep(row: Row) -> Row:
    """Not sooner, since `--replace` spares the products that a reject's values name."""
    return without_values(row) if isinstance(row, Reject) else row


class _Rejects:
    """Counts rejects, and prints the first few."""

    def __init__(self, unread: Unread | None) -> None:
        self.unread = unread
        self.by_file: Counter[str] = Counter()
        self.filtered = 0
        self._shown = 0

    @property
    def total(self) -> int:
        return self.by_file.total() + self.filtered

    def add(self, reject: Reject) -> None:
        if reject.stage == FILTER_STAGE:
            self.filtered += 1
            return
        self.by_file[reject.source] += 1
        if self.unread:
            self.unread.add(reject)
        if self._shown < _SHOWN:
            self._shown += 1
            reason = without_values(reject).reason[:300]
            reason = "".join(c if c.isprintable() else " " for c in reason)
            place = f"{reject.source}, line {reject.line}" if reject.line else reject.source
            log.warning("Rejected %s: %s", place, reason)

    def conclude(self, fruitful: set[str]) -> None:
        if more := self.by_file.total() - self._shown:
            log.warning("Rejected %s more; `shopcorpus rejects` lists them.", f"{more:,}")
        barren = [] if self.filtered else [name for name in self.by_file if name not in fruitful]
        for name in barren[:_SHOWN]:
            log.warning("%s gave nothing but rejects. --dry-run shows how it is read.", name)
