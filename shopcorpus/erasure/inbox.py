"""Taking the subject's records out of the exports in the inbox.

No format's layout is known here. A record goes if one of its values points to the subject, and the
readers are the judge: what they make of the new files must have every other row as it was.
"""

import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import msgspec
import pyarrow as pa

from shopcorpus.erasure.pool import PERSONAL, read_folder
from shopcorpus.erasure.pruning import BROKEN, LINE, FragileError, Value, pruned, texts
from shopcorpus.erasure.subject import CUSTOMER_FIELD, Marks, is_distinctive
from shopcorpus.errors import InputError
from shopcorpus.ingest.files import unpack
from shopcorpus.ingest.mentions import unescaped
from shopcorpus.ingest.readers.logs.whatsapp import senders
from shopcorpus.ingest.source import Source
from shopcorpus.privacy import Redactor
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.orders import Shipment
from shopcorpus.schemas.row import Record, Reject, Row
from shopcorpus.warehouse.erasures import order_key, owner_of, row_key
from shopcorpus.warehouse.files import write_durably
from shopcorpus.warehouse.workspace import KINDS, Kind, Workspace

UNREADABLE = (InputError, BadZipFile, OSError, ValueError, RecursionError, pa.ArrowException)

_TELLING_TEXT = 20
_WHOLE = "<file>"
"""The field of a clue that takes a whole file: a chat as text, or its archive with the photos."""
_CUSTOMER_FIELD = re.compile(rf"(?i){CUSTOMER_FIELD}[\w .]{{0,8}}$")


class Edit(Record, frozen=True):
    file: str
    """Relative to the workspace."""
    records: int
    draft: str
    """The new file. Empty if no record is left, and then the file is deleted."""
    stamp: tuple[int, int]


class _Clue(NamedTuple):
    path: Path
    file: str
    field: str
    text: str


class _Reading(NamedTuple):
    others: Counter[str]
    theirs: list[Row]
    remnants: list[Row]
    """Rows that were not there before: what is left of a dialogue that lost only some records."""


def plan_inbox(
    workspace: Workspace, marks: Marks, redactor: Redactor, scratch: Path
) -> tuple[list[Edit], list[str]]:
    """The edits, with their drafts in `scratch`, and the files that they would not clear."""
    edits: list[Edit] = []
    left: list[Path] = []
    root = workspace.root / "inbox"
    files = {path for path in root.rglob("*") if path.is_file()}
    for kind in (*KINDS, None):
        own = _files_in(workspace.inbox(kind)) if kind else sorted(files)
        files -= set(own)
        folder = _Folder(workspace, kind, own, marks, redactor, scratch / (kind or "other"))
        edits += folder.edits()
        left += folder.left()
    return edits, [str(path.relative_to(workspace.root)) for path in left]


def stamp(path: Path) -> tuple[int, int]:
    return path.stat().st_size, path.stat().st_mtime_ns


def _files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


class _Signs:
    """Which values of an export point to the subject."""

    def __init__(
        self, marks: Marks, redactor: Redactor, theirs: list[Row], common: set[int], by_words: bool
    ) -> None:
        """`theirs` are rows as they were read, and `common` has the hashes of others' messages."""
        self._marks, self._by_words, subject = marks, by_words, marks.subject
        owners = filter(None, map(owner_of, theirs))
        self._accounts = subject.ids | {o for o in owners if redactor.customer_id(o) in subject.ids}
        ids = {id_ for _, _, id_ in subject.anchors} | {getattr(r, "source_id", "") for r in theirs}
        self.ids = (self._accounts | ids | {id_.removeprefix("#") for id_ in ids}) - {""}
        said = {m.content for row in theirs if isinstance(row, Dialogue) for m in row.messages}
        self._said = [t for t in said if len(t) >= _TELLING_TEXT and hash(t) not in common]

    def is_sure(self, value: Value) -> bool:
        text, marks = value.text, self._marks
        if value.field == BROKEN:
            text = unescaped(text)
            cells = {cell.strip(' "') for cell in re.split(r"[,;\t|:]", text)}
            if re.search(marks.pattern, text) or any(map(is_distinctive, cells & self._accounts)):
                return True
        if text in self._accounts and _CUSTOMER_FIELD.search(value.field):
            return True
        if text in self.ids:
            return is_distinctive(text)
        if self._by_words and len(text.encode(errors="replace")) >= _TELLING_TEXT:
            return marks.found_in(text) or any(own in text for own in self._said)
        return marks.named_in(text)


class _Folder:
    def __init__(
        self,
        workspace: Workspace,
        kind: Kind | None,
        files: list[Path],
        marks: Marks,
        redactor: Redactor,
        scratch: Path,
    ) -> None:
        self._workspace, self._kind, self._files = workspace, kind, files
        self._marks, self._redactor, self._scratch = marks, redactor, scratch
        self._root = workspace.inbox(kind) if kind else workspace.root / "inbox"
        # A customer may well quote a policy or a product's description.
        self._by_words = kind not in ("catalog", "policies")
        self._read_files: set[Path] = set()
        self._common_texts: set[int] = set()
        self._records: dict[_Clue, set[tuple[object, ...]]] = defaultdict(set)
        self._sure: set[_Clue] = set()
        self._written: dict[Path, Path | None] = {}
        self._fragile: set[Path] = set()
        self._remaining: list[Row] = []

    def edits(self) -> Iterator[Edit]:
        if not self._files:
            return
        self._look()
        chosen = self._choose()
        if not self._is_harmless(after := self._trial(chosen)):
            after = self._trial(chosen := set())
        while more := self._lines_of(after.remnants) - chosen:
            if not self._is_harmless(after := self._trial(chosen | more)):
                after = self._trial(chosen)
                break
            chosen |= more
        self._remaining = after.theirs
        for path, draft in self._written.items():
            records = {(c.file, r) for c in chosen if c.path == path for r in self._records[c]}
            outermost = sum(not _covered(f, record[:-1], records) for f, record in records)
            root = self._workspace.root
            new = str(draft.relative_to(root)) if draft else ""
            yield Edit(str(path.relative_to(root)), outermost, new, stamp(path))

    def left(self) -> Iterator[Path]:
        """After the edits."""
        sources = {row.source for row in self._remaining}
        found_in = self._marks.found_in if self._by_words else self._marks.named_in
        for path in self._files:
            if new := self._written.get(path, path):
                try:
                    source = Source(new)
                    is_left = any(part.name in sources for part in unpack(source)) or any(
                        found_in(unescaped(text)) for text in texts(source)
                    )
                    is_left = is_left or self._writes_in(source)
                except UNREADABLE:
                    is_left = True  # What cannot be searched cannot be cleared.
                if is_left or path in self._fragile:
                    yield path

    @cached_property
    def _before(self) -> _Reading:
        return self._read(self._root)

    def _read(self, folder: Path) -> _Reading:
        found = _Reading(Counter(), [], [])
        if self._kind is None or self._kind == "policies":
            return found
        plan, rows = read_folder(self._workspace, self._kind, folder)
        if is_first := folder == self._root:
            self._read_files = {source.path for group in plan.groups.values() for source in group}
        for row in (row for row in rows if not isinstance(row, Reject)):
            if self._is_theirs(row):
                found.theirs.append(row)
            else:
                found.others[fingerprint := _fingerprint(row)] += 1
                if not is_first and fingerprint not in self._before.others:
                    found.remnants.append(row)
                if is_first and isinstance(row, Dialogue):
                    self._common_texts.update(hash(message.content) for message in row.messages)
        return found

    def _is_theirs(self, row: Row) -> bool:
        if not isinstance(row, PERSONAL):
            return False
        subject, owner = self._marks.subject, owner_of(row)
        if isinstance(row, Shipment):
            return order_key(row.order_source_id) in subject.keys
        stored = owner and self._redactor.customer_id(owner)
        return (
            bool({owner, stored} & subject.ids)
            or row_key(row.id, stored) in subject.keys
            or self._marks.has_address(repr(row))
        )

    def _look(self) -> None:
        """Note every value that may point to the subject, and which of them surely do."""
        theirs = self._before.theirs
        signs = _Signs(self._marks, self._redactor, theirs, self._common_texts, self._by_words)
        lines = {(row.source, row.line) for row in theirs}

        def note(path: Path, value: Value) -> bool:
            clue = _Clue(path, value.file, value.field, value.text)
            if value.field == LINE:
                is_clue = (value.file.partition("/")[0], value.record[0]) in lines
            elif is_clue := signs.is_sure(value):
                self._sure.add(clue)
            if is_clue or (value.field != LINE and value.text in signs.ids):
                self._records[clue].add(value.record)
            return False

        for path in self._files:
            with suppress(*UNREADABLE):  # `left` reports it.
                if self._writes_in(Source(path)):
                    self._records[_Clue(path, "", _WHOLE, "")].add((1,))
                else:
                    pruned(Source(path), partial(note, path))

    def _writes_in(self, source: Source) -> bool:
        names = (name for part in unpack(source) for name in senders(part))
        return any(self._redactor.customer_id(name) in self._marks.subject.ids for name in names)

    def _choose(self) -> set[_Clue]:
        chosen = set(self._sure)
        if not self._is_harmless(self._trial(chosen)):
            chosen = {clue for clue in chosen if self._is_harmless(self._trial({clue}))}
        # With no reader to ask, a short id counts in the column that has it where its row began.
        for name, line, id_ in self._marks.subject.anchors:
            fitting = (
                clue
                for clue, records in self._records.items()
                if clue.path not in self._read_files
                and (clue.file.partition("/")[0], clue.text) == (name, id_)
                and (line,) in records
            )
            chosen.update(next(([clue] for clue in fitting), []))
        before = Counter(map(_fingerprint, self._before.theirs))
        for clue in sorted(self._records.keys() - self._sure, key=self._promise):
            taken = {(c.file, r) for c in chosen if c.path == clue.path for r in self._records[c]}
            is_new = not all(_covered(clue.file, record, taken) for record in self._records[clue])
            if is_new and clue.path in self._read_files:
                after = self._trial({clue})
                if self._is_harmless(after) and Counter(map(_fingerprint, after.theirs)) != before:
                    chosen.add(clue)
        return chosen

    def _lines_of(self, rows: list[Row]) -> set[_Clue]:
        files = {(clue.path, clue.file) for clue in self._records}
        found = set()
        for row, (path, file) in product(rows, files):
            if file.partition("/")[0] == row.source:
                found.add(clue := _Clue(path, file, LINE, str(row.line)))
                self._records[clue].add((row.line,))
        return found

    def _promise(self, clue: _Clue) -> tuple[bool, int, _Clue]:
        return clue.field == LINE, -len(self._records[clue]), clue

    def _is_harmless(self, after: _Reading) -> bool:
        return not self._before.others - after.others

    def _trial(self, clues: Collection[_Clue]) -> _Reading:
        """Read a copy of the folder from which these clues' records are gone."""
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._written, self._fragile = {}, set()
        if not clues:
            return self._before
        touched = {clue.path for clue in clues}
        for path in self._files:
            (copy := self._scratch / path.relative_to(self._root)).parent.mkdir(
                parents=True, exist_ok=True
            )

            test = partial(_is_among, clues, path)
            try:
                data = pruned(Source(path), test) if path in touched else None
                data = b"" if _Clue(path, "", _WHOLE, "") in clues else data
            except FragileError:
                data = None
                self._fragile.add(path)
            if data is None:
                copy.symlink_to(path)
            else:
                self._written[path] = copy if data else None
                if data:
                    write_durably(copy, data)
        try:
            return self._read(self._scratch)
        except InputError:
            return _Reading(Counter(), self._before.theirs, [])


def _is_among(clues: Collection[_Clue], path: Path, value: Value) -> bool:
    return _Clue(path, value.file, value.field, value.text) in clues


def _covered(file: str, record: tuple[object, ...], taken: Collection[object]) -> bool:
    return any((file, record[:depth]) in taken for depth in range(1, len(record) + 1))


def _fingerprint(row: Row) -> str:
    """Not `content_hash`, which needs text that is valid."""
    return f"{row.id} {hash(repr(msgspec.structs.replace(row, source='', line=None)))}"
