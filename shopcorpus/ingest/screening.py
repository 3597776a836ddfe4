"""What happens to every row between its reader and the redactor, whatever its format."""

import re
from dataclasses import dataclass
from datetime import date
from hashlib import blake2b

import msgspec
from msgspec.structs import astuple, replace

from shopcorpus.ingest.containers.item import excerpt
from shopcorpus.ingest.mentions import unescaped, with_hashes
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.row import Reject, Row
from shopcorpus.warehouse.rejects import shown_reason, shown_text

FILTER_STAGE = "filter"

_LONG_NUMBER = re.compile(rb"[:,\[]-?\d{19}")


@dataclass(frozen=True, kw_only=True)
class Filter:
    """Which dialogues to keep. One that does not say what is asked about is left out."""

    brands: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    since: date | None = None
    until: date | None = None

    def refusal(self, dialogue: Dialogue) -> str:
        for name, wanted, value in (
            ("brand", self.brands, dialogue.brand),
            ("channel", self.channels, dialogue.channel),
        ):
            if wanted and (value or "").casefold() not in map(str.casefold, wanted):
                return f"left out by --{name}: its {name} is {value or 'not given'}"
        if self.since or self.until:
            start = dialogue.started_at or next((m.time for m in dialogue.messages if m.time), None)
            if start is None:
                return "left out by --since or --until: it has no date"
            if self.since and start.date() < self.since:
                return "left out by --since"
            if self.until and start.date() > self.until:
                return "left out by --until"
        return ""


def screen(row: Row, only: Filter, key: bytes) -> Row:
    """The row, or a reject, which still has its values."""
    if isinstance(row, Reject):
        return _prepared(row, key)
    if fault := _fault(row):
        named = f"id {getattr(row, 'source_id', row.id)}"
        return _prepared(Reject.of("ingest", fault, row.source, row.line, named), key)
    if isinstance(row, Dialogue) and (reason := only.refusal(row)):
        # What the user asked to leave out is counted, but none of its text is kept.
        return Reject.of(FILTER_STAGE, reason, row.source, row.line, row_id=row.id)
    return with_hashes(row, key) if isinstance(row, Dialogue) and row.known_by else row


def without_values(reject: Reject) -> Reject:
    """The same reject, with its place, its cause and its record's shape, and nothing it quoted."""
    reason, text = shown_reason(reject.stage, reject.reason), shown_text(reject.stage, reject.text)
    return replace(reject, reason=reason, text=text)


def _fault(row: Row) -> str:
    try:
        encoded = msgspec.json.encode(row)
    except UnicodeEncodeError:
        return "the text holds half of a surrogate pair, which is not a character"
    if isinstance(row, Dialogue):
        said = any(m.content.strip() or m.calls or m.media for m in row.messages)
        return "" if said else "the dialogue has no messages"
    if _LONG_NUMBER.search(encoded) and _overflows(row):
        return "a price or quantity does not fit in 64 bits"
    return ""


def _overflows(value: object) -> bool:
    if isinstance(value, msgspec.Struct):
        value = astuple(value)
    if isinstance(value, tuple):
        return any(map(_overflows, value))
    return isinstance(value, int) and not -(2**63) <= value < 2**63


def _prepared(reject: Reject, key: bytes) -> Reject:
    """With an id that tells two bad rows apart without being a way to guess at their text."""
    reason, text = _legible(reject.reason), _legible(reject.text)
    digest = blake2b(f"{reject.id}{text}".encode(), key=blake2b(key).digest(), digest_size=8)
    return replace(reject, id=digest.hexdigest(), reason=reason, text=text)


def _legible(text: str) -> str:
    """Raw JSON spells a name as `\\u5f20\\u4f1f`, in which the redactor would see nothing."""
    return unescaped(excerpt(text)).replace("\\/", "/").encode(errors="ignore").decode()
