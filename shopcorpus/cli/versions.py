"""Commands that list, name, explain, check and collect versions."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from shopcorpus.cli.common import emit, json_option, open_workspace, table
from shopcorpus.errors import CheckError
from shopcorpus.plurals import counted

if TYPE_CHECKING:
    from shopcorpus.versions.why import Lineage

_SHOWN_IDS = 8


@click.command()
@json_option
def versions(as_json: bool) -> None:
    """List the published versions, oldest first."""
    warehouse = open_workspace().warehouse
    found, named = warehouse.versions(), warehouse.tags()
    tags = {v.id: [tag for tag, id_ in named.items() if id_ == v.id] for v in found}
    rows = (
        (
            v.id,
            f"{v.created_at:%Y-%m-%d %H:%M}",
            *map("{:,}".format, (v.example_count, v.problems, v.rejected)),
            ", ".join([*tags[v.id], *["latest"] * (v is found[-1])]),
            f"amended {v.amended_at:%Y-%m-%d}" if v.amended_at else "",
        )
        for v in found
    )
    header = ["version", "published (UTC)", "examples", "problems", "rejected", "tags", ""]
    emit(
        as_json,
        [version.summary() | {"tags": tags[version.id]} for version in found],
        table(header, rows) if found else "No version yet. Make one with `shopcorpus build`.",
    )


@click.command()
@click.argument("name")
@click.argument("version", default="latest")
@click.option("--move", is_flag=True, help="Take the tag off the version that has it.")
@click.option("--delete", is_flag=True, help="Remove the tag.")
@json_option
def tag(name: str, version: str, move: bool, delete: bool, as_json: bool) -> None:
    """Give VERSION (default: the newest) a NAME, which also keeps it from `gc`."""
    warehouse = open_workspace().warehouse
    if delete:
        warehouse.untag(name)
        emit(as_json, {"tag": name, "version": None}, f"Removed the tag {name}.")
    else:
        warehouse.tag(name, version, move=move)
        id_ = warehouse.version(name).id
        emit(as_json, {"tag": name, "version": id_}, f"{name} is {id_}.")


@click.command()
@click.argument("row_id")
@click.option("--version", metavar="V", help="Default: the newest that has the row.")
@json_option
def why(row_id: str, version: str | None, as_json: bool) -> None:
    """Trace a row back to what it was made from, and on to the models trained on it."""
    workspace = open_workspace()
    from shopcorpus.versions.why import why

    found = why(workspace, row_id, version)
    lines = (f"{label:>10}  {text}" for label, text in _lineage(found) if text)
    emit(as_json, found, "\n".join(lines))


def _lineage(found: "Lineage") -> Iterator[tuple[str, str]]:
    about = filter(None, (found.table or "rejected", found.origin, found.split))
    yield "row", f"{found.id} ({', '.join(about)})"
    others = [id_ for id_ in found.versions if id_ != found.version]
    yield "version", (found.version or "none yet") + f"; also in {_some(others)}" * bool(others)
    yield "file", found.source + (f", line {found.line}" if found.line else "")
    yield "dialogue", found.dialogue_id or ""
    yield "source id", found.source_id or ""
    yield "redaction", found.redaction
    if p := found.problem:
        place = f"{p.environment}, level {p.level}, {p.split}, seed {p.seed}, index {p.index}"
        yield "problem", f"{p.id}: {place}"
    yield "model", found.model or ""
    for passage in found.knowledge:
        yield "knowledge", f"{passage.kind} {passage.source}: {passage.title} ({passage.id})"
    for rule in (rule for rule in found.rules if rule.decides):
        yield "decided by", f"{rule.id}{' (unconfirmed)' * (not rule.confirmed)}: {rule.wording}"
    yield "rules", ", ".join(rule.id for rule in found.rules if not rule.decides)
    for label in found.labels:
        yield "label", f"turn {label.position} is {'good' if label.good else 'bad'}"
    failed = [check.id for check in found.checks if not check.passed]
    passed = f"passed {len(found.checks) - len(failed)}"
    yield "checks", (passed + f"; failed {', '.join(failed)}" * bool(failed)) * bool(found.checks)
    for reject in found.rejects:
        yield "left out", f"{reject.stage}: {reject.reason}"
    yield "examples", _some(found.examples)
    yield "pairs", _some(found.pairs)
    yield "trained", ", ".join(found.models) or "no model"
    for export in found.exports:
        yield "exported", f"{export.folder} ({export.format}, {export.version})"


def _some(ids: "list[str] | tuple[str, ...]") -> str:
    more = len(ids) - _SHOWN_IDS
    return ", ".join(ids[-_SHOWN_IDS:]) + f" and {more:,} more" * (more > 0)


@click.command()
@json_option
def verify(as_json: bool) -> None:
    """Check every file of the warehouse against its checksum."""
    workspace = open_workspace()
    from shopcorpus.versions.verify import verify

    found = verify(workspace)
    versions = counted(found.versions, "version")
    lines = [
        f"{d.file} {d.fault}." + f" Needed by: {', '.join(d.needed_by)}." * bool(d.needed_by)
        for d in found.damaged
    ]
    if found.ok:
        lines.append(f"All {counted(found.files, 'file')} are sound, for the head and {versions}.")
    if found.unfinished_erasures:
        lines.append("An erasure is not finished, so the workspace may still hold that customer.")
    emit(as_json, found, "\n".join(lines))
    if found.damaged:
        names = _some([damage.file for damage in found.damaged])
        raise CheckError(f"Damaged: {names}. Restore from a backup.")
    if found.unfinished_erasures:
        raise CheckError("An erasure is unfinished. Run the same `shopcorpus erase` again.")


@click.command()
@click.option(
    "--keep", type=click.IntRange(1), default=1, metavar="N", help="Keep the N newest in any case."
)
@click.option("--yes", is_flag=True, help="Remove. Without it, only show what would go.")
@json_option
def gc(keep: int, yes: bool, as_json: bool) -> None:
    """Remove old versions that no tag or model needs, and files that nothing does."""
    workspace = open_workspace()
    from shopcorpus.versions.gc import collect

    found = collect(workspace, keep=keep, preview=not yes)
    rows = [(id_, "removed" if yes else "would be removed") for id_ in found.removed]
    rows += [(id_, f"kept: {', '.join(reasons)}") for id_, reasons in found.kept.items()]
    amount = f"{counted(found.files, 'file')}, {found.bytes / 1e6:,.1f} MB"
    lines = [table(["version", ""], rows)] if rows else []
    lines.append(f"Freed {amount}." if yes else f"Would free {amount}. Add --yes to do so.")
    emit(as_json, found, "\n".join(lines))


COMMANDS = (versions, tag, why, verify, gc)
