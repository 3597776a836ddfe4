"""The rows of a plan's files, if they can be trusted, and what was understood of each layout."""

import logging
from collections import defaultdict
from collections.abc import Iterator

from shopcorpus.errors import RefusedError
from shopcorpus.ingest.columns import DoubtError, shown
from shopcorpus.ingest.hints import hint
from shopcorpus.ingest.likeness import check_columns
from shopcorpus.ingest.plausibility import Tally
from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.source import Source
from shopcorpus.plurals import counted
from shopcorpus.schemas.row import Record, Row
from shopcorpus.warehouse.workspace import Kind

log = logging.getLogger(__name__)

_TELLING = 20
"""Records that are enough to judge a file by themselves."""


class FilePreview(Record, frozen=True):
    file: str
    container: str
    mapping: dict[str, str]
    unused: list[str] = []

    @classmethod
    def of(cls, reader: Reader, source: Source, options: ReadOptions) -> "FilePreview":
        if not (columns := reader.columns):
            return cls(str(source), source.describe(), {})
        used = columns.describe(source, options.mapping)
        unused = columns.unused(source, options.mapping)
        return cls(str(source), source.describe(), used, list(map(shown, unused)))

    def lines(self) -> list[str]:
        more = f" and {len(self.unused) - 20:,} more" if len(self.unused) > 20 else ""
        lines = ["Mapping: " + ", ".join(map("=".join, self.mapping.items()))] * bool(self.mapping)
        return lines + [f"Unused: {', '.join(self.unused[:20])}{more}"] * bool(self.unused)


class FormatPreview(Record, frozen=True):
    format: str
    files: list[FilePreview]
    records: list[Row]
    """The first few, redacted."""


def read(kind: Kind, reader: Reader, group: list[Source], options: ReadOptions) -> Iterator[Row]:
    """A refusal may come after the last row, so nothing can be committed before then."""
    by_name = {source.name: source for source in reversed(group)}
    suspects = group
    try:
        layouts: dict[str, list[Source]] = defaultdict(list)
        for source in group:
            suspects = [source]
            if reader.columns:
                check_columns(kind, reader.columns, source, options)
            used = reader.columns and reader.columns.describe(source, options.mapping)
            layouts[str(used)].append(source)
        suspects = group
        tallies: dict[str, Tally] = defaultdict(lambda: Tally(reader))
        for row in reader.read(group, options):
            tallies[row.source].add(row)
            yield row
        for suspects, tally in _judged_together(reader, layouts, tallies):
            others = f" and {len(suspects) - 1:,} more" if len(suspects) > 1 else ""
            tally.check(f"{suspects[0]}{others}", options.allowed)
        odd = sum(tally.seen["json-text", True] for tally in tallies.values())
        if odd and "json-text" not in (*options.allowed, *reader.allowed):
            log.warning("Kept %s whose text is JSON.", counted(odd, "message"))
    except DoubtError as doubt:
        suspects = [by_name[name] for name in doubt.files] or suspects
        said = _advised(doubt, kind, reader, suspects[0], options)
        raise RefusedError(said, (source.name for source in suspects)) from None


def _judged_together(
    reader: Reader, layouts: dict[str, list[Source]], tallies: dict[str, Tally]
) -> Iterator[tuple[list[Source], Tally]]:
    """An export may have a file for each ticket, and one odd ticket is no misreading."""
    for alike in layouts.values():
        whole = Tally(reader)
        for source in alike:
            whole.seen += (own := tallies[source.name]).seen
            if own.records >= _TELLING:
                yield [source], own
        yield alike, whole


def _advised(
    doubt: DoubtError, kind: Kind, reader: Reader, source: Source, options: ReadOptions
) -> str:
    advice = hint(kind, reader, source, options)
    if not advice:
        fields = [f for f in doubt.fields if reader.columns and f in reader.columns.names]
        ways = [f"name the right column with --map {field}=COLUMN" for field in fields[:1]]
        ways.append(
            "export it in a format that has a reader" if reader.columns else "check the export"
        )
        advice = f"No option that was tried reads it right. You can {', or '.join(ways)}."
        advice += f" If the file really is so, add --allow {doubt.allow}." if doubt.allow else ""
    understood = FilePreview.of(reader, source, options).lines()
    return "\n".join(
        [f"{doubt} Nothing was stored.", f"Format: {reader.name}", *understood, advice]
    )
