"""What an ingest tells its user: its figures, and warnings on the way."""

import json
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from shopcorpus.ingest.containers import encoding
from shopcorpus.ingest.detection import Plan
from shopcorpus.ingest.merging import Unread
from shopcorpus.ingest.reading import FormatPreview
from shopcorpus.ingest.screening import FILTER_STAGE, without_values
from shopcorpus.ingest.source import Source
from shopcorpus.plurals import counted
from shopcorpus.privacy.language import name_of
from shopcorpus.schemas.row import Record, Reject, Row

log = logging.getLogger(__name__)

_DATA = (".csv", ".tsv", ".json", ".jsonl", ".xlsx", ".parquet", ".xml", ".zip")
_TEXT = ("csv", "json", "text")
_SHOWN, _SAMPLE = 5, 20
_FOREIGN_WORD = re.compile(r"(?<![A-Za-z])[A-Za-z]*+(?:[^\x00-\x7f\s][A-Za-z]*){1,6}")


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
    understood: list[FormatPreview] = []
    """Of each layout that has no reader of its own: its columns, and one record as stored."""


def warn_of_skipped(plan: Plan) -> None:
    # A skipped table matters more than a skipped picture.
    for source in sorted(plan.skipped, key=lambda source: source.suffix not in _DATA)[:_SHOWN]:
        log.warning("Skipped: %s", plan.skipped[source])
    if len(plan.skipped) > _SHOWN:
        log.warning("Skipped %s more files; --json lists them.", f"{len(plan.skipped) - _SHOWN:,}")


def telling_encodings(redacted: Iterable[Row], plan: Plan) -> Iterator[Row]:
    """The same rows. A few accents fit several encodings, so a person must see how they read."""
    files: dict[str, list[Source]] = defaultdict(list)
    for source in (source for group in plan.groups.values() for source in group):
        if source.form in _TEXT and not source.charset.startswith(("utf-8", "utf-16")):
            files[source.charset].append(source)
    texts, words = {}, {charset: dict[str, None]() for charset in files}
    for charset, (first, *_) in files.items():
        with first.open() as file:
            texts[charset] = encoding.sample(file).decode(charset, "ignore")
    for row in redacted:
        yield row
        for charset in (c for c in files if len(words[c]) < 2 and not isinstance(row, Reject)):
            # A word that is not in the file is a stand-in.
            found = _FOREIGN_WORD.findall(msgspec.json.encode(row).decode())
            words[charset] |= {f"`{word}`": None for word in found if word in texts[charset]}
    for charset, (first, *others) in files.items():
        log.warning(
            "%s: read as %s%s. If that is wrong, ingest it again with --encoding NAME.",
            f"{first} and {len(others):,} more" if others else first,
            charset,
            f", as in {' and '.join([*words[charset]][:2])}" if words[charset] else "",
        )


def warn_of_languages(amounts: dict[str, int]) -> None:
    if amounts:
        log.warning(
            "Redaction has not been measured on the language of %s, which will stay out of "
            "versions: %s. If the export is already redacted, set privacy.already_redacted = %s "
            "in shopcorpus.toml, and ingest it again.",
            counted(sum(amounts.values()), "dialogue"),
            ", ".join(f"{amount:,} in {name_of(code)}" for code, amount in amounts.items()),
            json.dumps(list(amounts)),
        )


def check_currency(prices: Counter[str], configured: str) -> None:
    if prices and (commonest := max(prices, key=prices.__getitem__)) != configured:
        log.warning(
            "Most of these prices are in %s, but shop.currency is %s. Amounts that name no "
            "currency, as in rules and some order exports, are taken to be in that. "
            "Set it in shopcorpus.toml.",
            commonest,
            configured,
        )


class Rejects:
    """Counts rejects, and prints the first few."""

    def __init__(self, unread: Unread | None) -> None:
        self.unread = unread
        self._first: dict[str, list[Reject]] = defaultdict(list)
        self.total = self.filtered = 0

    def add(self, reject: Reject) -> None:
        self.total += 1
        if len(first := self._first[reject.source]) < _SAMPLE:
            first.append(reject)
        if reject.stage == FILTER_STAGE:
            self.filtered += 1
            return
        if self.unread:
            self.unread.add(reject)
        if self.total - self.filtered <= _SHOWN:
            place = f"{reject.source}, line {reject.line}" if reject.line else reject.source
            log.warning("Rejected %s: %s", place, _cause(reject))

    def conclude(self, fruitful: set[str]) -> None:
        if (more := self.total - self.filtered - _SHOWN) > 0:
            log.warning("Rejected %s more; `shopcorpus rejects` lists them.", f"{more:,}")
        # A filter may well leave nothing of some files among others.
        barren = [] if self.filtered and fruitful else [n for n in self._first if n not in fruitful]
        for name in barren[:_SHOWN]:
            causes = Counter(map(_cause, self._first[name])).most_common(2)
            log.warning(
                "Nothing of %s was stored: every record was rejected or left out. Likely cause: "
                "%s. --preview shows how it is read.",
                name,
                "; or ".join(cause for cause, _ in causes),
            )


def _cause(reject: Reject) -> str:
    return "".join(c if c.isprintable() else " " for c in without_values(reject).reason[:300])
