"""Checking every stored file against its checksum, and that every erasure is finished."""

from collections import defaultdict

from shopcorpus.progress import progress
from shopcorpus.schemas.row import Record
from shopcorpus.warehouse.manifest import (
    FORMAT,
    DamageError,
    File,
    Manifest,
    commit_name,
    data_files,
    decode_published,
    version_name,
)
from shopcorpus.warehouse.workspace import WAREHOUSE, Workspace

HEAD = "head"


class Damage(Record, frozen=True):
    file: str
    """Relative to the workspace, or to its bucket."""
    fault: str
    needed_by: tuple[str, ...]
    """Versions, and `head` for all that has been ingested."""


class Verification(Record, kw_only=True, frozen=True):
    ok: bool
    files: int
    versions: int
    damaged: tuple[Damage, ...]
    unfinished_erasures: int


def verify(workspace: Workspace) -> Verification:
    log = workspace.warehouse.log
    damaged: dict[str, Damage] = {}
    files: dict[str, File] = {}
    users: dict[str, list[str]] = defaultdict(list)

    def note(name: str, error: DamageError, needed_by: list[str]) -> None:
        damaged[name] = Damage(f"{WAREHOUSE}/{name}", error.fault, tuple(needed_by))

    with log.files.locked(alone=False):  # `writing` would refuse an unfinished erasure.
        begun = set(workspace.warehouse.erasing.pending())
        numbers, manifest = log.numbers(), Manifest(format=FORMAT)
        # If the newest commit is damaged, the one before it says what else there is to check.
        for number in numbers:
            try:
                manifest = log.read(number)
            except DamageError as error:
                note(commit_name(number), error, [HEAD] * (number == numbers[-1]))
        named = {HEAD: data_files(manifest.tables)}
        for id_, file in manifest.versions.items():
            try:
                published = decode_published(log.checked(version_name(file), file))
                named[id_] = data_files(published.tables)
            except DamageError as error:
                note(version_name(file), error, [id_])
        for user, own in named.items():
            files |= own
            for name in own:
                users[name].append(user)
        for name, file in progress("Verifying", files.items(), total=len(files), unit="files"):
            try:
                log.checked(name, file)
            except DamageError as error:
                note(name, error, users[name])
    recorded = [erasure.keys for erasure in manifest.erasures if not erasure.finished]
    unfinished = len(recorded) + len(begun.difference(*recorded))
    return Verification(
        ok=not damaged and not unfinished,
        files=len(numbers) + len(manifest.versions) + len(files),
        versions=len(manifest.versions),
        damaged=tuple(damaged.values()),
        unfinished_erasures=unfinished,
    )
