"""Which reader each file goes to, decided before any of them is read."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from shopcorpus.errors import InputError, nearest
from shopcorpus.ingest.columns import DoubtError
from shopcorpus.ingest.files import find_files, sheets, unpack
from shopcorpus.ingest.hints import hint
from shopcorpus.ingest.reader import Reader, ReadOptions, readers
from shopcorpus.ingest.source import Source
from shopcorpus.warehouse.workspace import Kind

# Hidden files, an open workbook's lock, downloads under way, and a repository's own papers.
STRAY = re.compile(
    r"\..*|~\$.*|.*\.(part|partial|filepart|crdownload|download|tmp)|(?i:thumbs\.db|desktop\.ini)"
    r"|(LICEN[SC]E|COPYING|README)([._-].*)?"
)


@dataclass
class Plan:
    groups: dict[Reader, list[Source]] = field(default_factory=dict)
    skipped: dict[Source, str] = field(default_factory=dict)
    """Each with a sentence that names it and says why."""

    @contextmanager
    def skipping(self, source: Source) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.skipped[source] = str(error)


def make_plan(kind: Kind, paths: Sequence[Path], options: ReadOptions) -> Plan:
    """A file that was named must be readable. One that was found in a folder may be skipped."""
    candidates = _candidates(kind, options)
    plan, files = Plan(), find_files(paths)
    for path, is_named in files.items():
        file, skipped_before = Source(path, encoding=options.encoding), len(plan.skipped)
        is_alone = is_named and len(files) == 1
        found = 0
        for source in _sources(file, plan, is_alone):
            with plan.skipping(source):
                reader = _choose(kind, source, candidates, options)
                plan.groups.setdefault(reader, []).append(source)
                found += 1
            source.release()
        # A shell's `*` names the licence and the pictures too.
        if is_named and not found and (is_alone or not _is_clutter(file)):
            raise InputError("\n".join(list(plan.skipped.values())[skipped_before:][:5]))
    return plan


def _is_clutter(source: Source) -> bool:
    return bool(STRAY.fullmatch(source.name)) or source.form in ("binary", "empty")


def _sources(file: Source, plan: Plan, is_alone: bool) -> list[Source]:
    members, found = [], []
    with plan.skipping(file):
        members = unpack(file) if is_alone or not STRAY.fullmatch(file.name) else [file]
    for member in members:
        with plan.skipping(member):
            if STRAY.fullmatch(member.name) and not (is_alone and member is file):
                raise InputError(f"{member} is not an export.")
            found += sheets(member)
    return found


def _candidates(kind: Kind, options: ReadOptions) -> list[Reader]:
    known = readers(kind)
    if options.format and options.format not in known:
        raise InputError(
            f"There is no format `{options.format}` of {kind}. Did you mean "
            f"`{nearest(options.format, known)}`? The formats are {', '.join(known)}."
        )
    candidates = [known[options.format]] if options.format else list(known.values())
    fields = list(dict.fromkeys(f for r in candidates if r.columns for f in r.columns.names))
    if options.mapping and not fields:
        raise InputError(f"The format `{options.format}` has fixed columns. Leave out --map.")
    for name in options.mapping:
        if name not in fields:
            raise InputError(
                f"--map has no field `{name}` for {kind}. Did you mean "
                f"`{nearest(name, fields)}`? The fields are {', '.join(fields)}."
            )
    return candidates


def _choose(kind: Kind, source: Source, candidates: list[Reader], options: ReadOptions) -> Reader:
    if source.form == "empty" or (source.form == "xlsx" and not source.header()):
        raise InputError(f"{source} is empty. Export it again.")
    if source.form in ("binary", "zip"):
        raise InputError(
            f"{source} is not a kind of file that can be read. Unpack it, or save it as "
            + ("Markdown, text, HTML, DOCX or PDF." if kind == "policies" else "CSV, xlsx or JSON.")
        )
    # Finding a JSON file's columns takes a pass over it, which a format of its own is spared.
    for reader in () if options.mapping else candidates:
        if reader.detect(source):
            return reader
    fitting, faults = [], dict[Reader, DoubtError]()
    for reader in candidates:
        if reader.columns and reader.columns.names.keys() >= options.mapping.keys():
            try:
                reader.columns.resolve(source, options.mapping)
                fitting.append(reader)
            except DoubtError as fault:
                faults[reader] = fault
    if options.mapping and fitting:
        return next((reader for reader in fitting if reader.detect(source)), fitting[0])
    for reader in candidates if options.mapping else ():
        if not reader.columns and reader.detect(source):
            return reader
    is_prose = source.form in ("text", "pdf", "docx") and source.suffix != ".xml"
    if options.format and not faults and (kind == "policies" or not is_prose):
        return candidates[0]
    raise InputError(_why_unknown(kind, source, faults, options))


def _why_unknown(
    kind: Kind, source: Source, faults: dict[Reader, DoubtError], options: ReadOptions
) -> str:
    if source.form in ("json", "csv") and not source.peek() and not source.header():
        items = source.records() if source.form == "json" else source.cells()
        if first := next(items, None):
            return (
                f"{source} starts with nothing that could be read. "
                f"Line {first.line}: {first.error}."
            )
        return f"{source} holds no records. Export it again."
    formats = f"--format ({', '.join(readers(kind))})"
    if not faults or not (source.header() or source.peek()):
        return f"{source} is in no known format of {kind}. If it is in one, give {formats}."
    fault = faults[min(reversed(faults), key=lambda r: (r.name != "table", len(faults[r].fields)))]
    if not fault.fields:
        return str(fault)
    hints = (hint(kind, reader, source, options) for reader in faults)
    if advice := min(filter(None, hints), key=len, default=""):
        return f"{fault} {advice}"
    needed = " ".join(f"--map {field}=COLUMN" for field in fault.fields)
    said = f"{fault} None that was tried fits. Add {needed}, where COLUMN is a name or a position."
    return said if options.mapping or options.format else f"{said} Or give {formats}."
