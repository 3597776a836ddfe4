"""The subject's traces outside the warehouse and the inbox."""

import os
import re
import shutil
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from shopcorpus.agent.media.sources import FOLDER as MEDIA
from shopcorpus.erasure.inbox import UNREADABLE
from shopcorpus.erasure.pruning import texts
from shopcorpus.erasure.subject import Marks
from shopcorpus.errors import InputError
from shopcorpus.ingest.mentions import unescaped
from shopcorpus.ingest.source import Source
from shopcorpus.privacy.stand_ins import StandIns
from shopcorpus.warehouse.files import replace_durably
from shopcorpus.warehouse.workspace import REPORT_MARK, Workspace

_EXPORTED = re.compile(r"(vision-)?(train|validation|test)\.(jsonl|parquet)")
_SEARCHED_ALREADY = ("warehouse", "inbox", "index", "cache", "models", "served")
# What it leaves is valid JSON, since Prefect reads many of its columns as that.
_SCRUB = """
    UPDATE "{table}" SET "{column}" = CASE substr("{column}", 1, 1)
        WHEN '{{' THEN '{{}}' WHEN '[' THEN '[]' ELSE '"erased"' END
    WHERE theirs("{column}")
"""
_PIECE = re.compile(r"[\w.+-]+@[\w-]+\.(?:com|net|org)|[^\W\d_]+|\d+|.")


class _Exported(msgspec.Struct):
    id: str = ""


def media_files(workspace: Workspace, marks: Marks) -> list[Path]:
    """A stored link has stand-ins where the file's own name has personal details."""
    stand_ins = StandIns(workspace.key)
    links = [_PIECE.findall(os.path.normpath(unquote(url))) for url in marks.subject.media]
    folders = tuple(f"{folder}/" for folder in marks.subject.folders)

    def fits(own: str, stored: str) -> bool:
        kinds = (
            ["email"] if "@" in own else ["phone", "postal_code"] if own.isdecimal() else ["name"]
        )
        return stored in (own, *(stand_ins.of(kind, own) for kind in kinds))

    def is_theirs(name: str) -> bool:
        if name.startswith(folders):
            return True
        pieces = _PIECE.findall(name)
        linked = (len(link) == len(pieces) and all(map(fits, pieces, link)) for link in links)
        return name in marks.subject.media or any(linked) or marks.named_in(name)

    files = [path for path in sorted((workspace.root / MEDIA).rglob("*")) if path.is_file()]
    names = {path: str(path.relative_to(workspace.root)) for path in files}
    # A link that names a file as it stands is not the redacted form of another's name.
    links = [link for link in links if "".join(link) not in names.values()]
    return [path for path in files if is_theirs(names[path])]


def delete_media(workspace: Workspace, marks: Marks, files: list[Path]) -> None:
    """Their own folders go too, since each is named by an id."""
    for path in files:
        path.unlink()
    for folder in (workspace.root / name for name in marks.subject.folders):
        if folder.is_dir() and not folder.is_symlink():
            shutil.rmtree(folder)
        else:
            folder.unlink(missing_ok=True)


def amend_exports(
    workspace: Workspace, marks: Marks, rows: Collection[str], *, preview: bool
) -> dict[str, int]:
    """Take rows out of the exports inside the workspace. Gives how many, by folder."""
    folders = {export.folder for export in workspace.warehouse.head().manifest.exports}
    inside = [workspace.root / folder for folder in folders if not Path(folder).is_absolute()]
    globs = ("*", "vision/*", ".*/*", ".*/vision/*")
    paths = {path for folder in inside for glob in globs for path in folder.glob(glob)}
    counts: dict[str, int] = {}
    for path in sorted(paths | set((workspace.root / "exports").rglob("*"))):
        if not _EXPORTED.fullmatch(path.name):
            continue
        home = path.parent.parent if path.parent.name == "vision" else path.parent
        if home.name.startswith(".") and home not in (workspace.root, *inside):
            if not preview:
                path.unlink()  # What a killed export had written.
        elif amount := _amend(path, marks, rows, preview):
            folder = str(path.parent.relative_to(workspace.root))
            counts[folder] = counts.get(folder, 0) + amount
    return counts


def _amend(path: Path, marks: Marks, rows: Collection[str], preview: bool) -> int:
    draft, amount = path.with_name(f".{path.name}.erasing"), 0

    def stays(id_: str, text: str) -> bool:
        nonlocal amount
        is_theirs = id_ in rows or marks.named_in(text)
        amount += is_theirs
        return not is_theirs

    try:
        with path.open("rb") as old, Path(os.devnull if preview else draft).open("wb") as new:
            if path.suffix == ".jsonl":
                read = msgspec.json.Decoder(_Exported).decode
                lines = (line for line in old if line.strip())
                new.writelines(line for line in lines if stays(read(line).id, line.decode()))
            else:
                file = pq.ParquetFile(old)
                with pq.ParquetWriter(new, file.schema_arrow, compression="zstd") as writer:
                    for batch in file.iter_batches(500):
                        said = batch.select([n for n in batch.schema.names if n != "images"])
                        keep = [stays(row["id"], repr(row)) for row in said.to_pylist()]
                        writer.write_batch(batch.filter(pa.array(keep, pa.bool_())))
        if amount and not preview:
            replace_durably(path, draft)
    except (ValueError, KeyError, pa.ArrowException) as error:
        raise InputError(f"{path} is damaged. Delete it, and run this again.") from error
    finally:
        draft.unlink(missing_ok=True)
    return amount


def delete_reports(workspace: Workspace, *, preview: bool) -> list[str]:
    """The static dashboards inside the workspace. Any of their pages may show a customer."""
    marks = sorted(path for path in _own_files(workspace.root) if path.name == REPORT_MARK)
    for mark in () if preview else marks:
        pages = mark.read_text(encoding="utf-8").split()
        for path in [path for path in mark.parent.iterdir() if path.name in pages]:
            path.unlink()
    return [str(mark.parent.relative_to(workspace.root)) for mark in marks]


def scrub_prefect(workspace: Workspace, marks: Marks) -> None:
    """Flows pass on only ids, but a log line or an error may quote a row."""
    if not (path := workspace.root / ".prefect" / "prefect.db").is_file():
        return
    try:
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as db:
            db.create_function("theirs", 1, lambda v: isinstance(v, str) and marks.found_in(v))
            db.execute("PRAGMA secure_delete = ON")
            columns = db.execute(
                "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c "
                "WHERE t.type = 'table'"
            )
            for table, column in columns.fetchall():
                update = _SCRUB.format(table=table, column=column)
                db.execute(update)
            db.execute("VACUUM")
            is_busy = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]
    except sqlite3.DatabaseError as error:
        raise InputError(f"Cannot clear {path}: {error}. Stop Prefect, and repeat.") from error
    if is_busy:
        raise InputError(f"Another program is reading {path}. Stop Prefect, and repeat.")


def elsewhere(workspace: Workspace, marks: Marks) -> list[str]:
    """The owner's own files in the workspace that name or quote the subject."""
    found = []
    for path in _own_files(workspace.root):
        try:
            if any(marks.found_in(unescaped(text)) for text in texts(Source(path))):
                found.append(str(path.relative_to(workspace.root)))
        except UNREADABLE:
            continue
    return sorted(found)


def _own_files(root: Path) -> Iterator[Path]:
    for folder, inner, names in os.walk(root):
        skipped = (*_SEARCHED_ALREADY, MEDIA) if Path(folder) == root else ()
        inner[:] = [name for name in inner if not name.startswith(".") and name not in skipped]
        yield from (path for name in names if (path := Path(folder, name)).is_file())
