"""From the paths that a user gives to the files behind them: globs, folders, archives, sheets."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from shopcorpus.errors import InputError
from shopcorpus.ingest.containers.streams import open_zip
from shopcorpus.ingest.containers.typed_tables import sheet_names
from shopcorpus.ingest.source import Source

_OFFICE = (".pptx", ".odt", ".ods", ".pages", ".numbers", ".epub")


def find_files(paths: Sequence[Path]) -> dict[Path, bool]:
    """Each file once, in order, and whether it was named rather than found in a folder."""
    files: dict[Path, tuple[Path, bool]] = {}
    for given in paths:
        # A name that exists is never a pattern, whatever brackets it has.
        matches = [given] if given.exists() else _glob(given)
        if not matches:
            raise InputError(f"{given}: no such file or folder. Check the path.")
        for path in matches:
            for file in _walk(path) if path.is_dir() else [path]:
                if not file.is_file():
                    raise InputError(f"{file} is not a regular file. Save it to one first.")
                files.setdefault(file.resolve(), (file, file == given))
    return dict(files.values())


def unpack(source: Source) -> list[Source]:
    """The members of an archive, or the file itself. Nothing is extracted to disk."""
    if source.form != "zip" or source.suffix in _OFFICE:
        return [source]
    archive = open_zip(str(source), str(source.path), source.path.stat().st_size)
    members = sorted(archive.infolist(), key=lambda member: _in_order(member.filename))
    members = [m for m in members if not m.filename.endswith("/") and "__MACOSX/" not in m.filename]
    if not members:
        raise InputError(f"{source} is empty. Export it again.")
    return [replace(source, member=(archive, member)) for member in members]


def sheets(source: Source) -> list[Source]:
    """The sheets of a workbook that has several, or the file itself."""
    if source.form != "xlsx":
        return [source]
    with source.seekable() as file:
        names = sheet_names(str(source), file)
    if not names:
        raise InputError(f"{source} has no visible sheet. Unhide the one to read.")
    return [replace(source, sheet=name) for name in names] if len(names) > 1 else [source]


def _glob(pattern: Path) -> list[Path]:
    matches = glob.glob(str(pattern.expanduser()), recursive=True)  # noqa: PTH207
    return [Path(match) for match in sorted(matches, key=_in_order)]


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir(), key=lambda path: _in_order(path.name)):
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink() and not path.name.startswith((".", "__MAC")):
            yield from _walk(path)


def _in_order(name: str) -> tuple[str, str]:
    """Page 10 comes after page 9, and a browser's `products (1).csv` after `products.csv`."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name).replace(".", "\0"), name
