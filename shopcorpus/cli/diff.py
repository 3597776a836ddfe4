"""`diff`, for a terminal and for a pull request."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import unified_diff
from typing import TYPE_CHECKING

import click
import msgspec

from shopcorpus.cli.common import emit, json_option, open_workspace, table
from shopcorpus.cli.describe import describe_messages
from shopcorpus.plurals import counted

if TYPE_CHECKING:
    from shopcorpus.versions.diff import ChangedRow, Counts, Diff, Shift
    from shopcorpus.versions.diff.turns import ExampleDiff

Tabulate = Callable[[Sequence[str], Iterable[Sequence[object]]], str]

_SHOWN_CAUSES = 20
_NOTABLE = 0.005
"""A smaller move of a share is left to --json."""
_CHANGES = ("added", "removed", "changed")


@click.command()
@click.argument("before", metavar="A")
@click.argument("after", metavar="B", default="latest")
@click.option("--show", metavar="ROW_ID", help="Show this example turn by turn.")
@click.option("--rows", type=click.IntRange(0), default=5, metavar="N", help="Examples to list.")
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@json_option
def diff(
    before: str, after: str, show: str | None, rows: int, markdown: bool, as_json: bool
) -> None:
    """Show what changed from version A to B (default: the newest), and why."""
    workspace = open_workspace()
    from shopcorpus.versions.diff import compare
    from shopcorpus.versions.diff.turns import compare_example

    if show:
        example = compare_example(workspace, before, after, show)
        emit(as_json, example, _describe_example(example, markdown))
        return
    comparison = compare(workspace, before, after)
    found = comparison.diff
    listed = comparison.rows(change="changed", limit=rows)
    listed += [
        row
        for change in ("added", "removed")
        for row in comparison.rows(change=change, limit=rows - len(listed))
    ][: rows - len(listed)]
    parts = list(_describe(found, listed, _markdown_table if markdown else table))
    if markdown:
        parts[0] = f"### {parts[0]}"
    if listed and listed[0].change == "changed" and not as_json:
        example = compare_example(workspace, found.before, found.after, listed[0].id)
        parts.append(_describe_example(example, markdown))
    emit(as_json, msgspec.structs.asdict(found) | {"rows": listed}, "\n\n".join(parts))


def _describe(found: "Diff", listed: Sequence["ChangedRow"], tabulate: Tabulate) -> Iterator[str]:
    yield (
        f"{found.before} → {found.after}: {counted(found.added, 'example')} added, "
        f"{found.removed:,} removed, {found.changed:,} changed, {found.unchanged:,} unchanged"
    )
    if causes := found.causes[:_SHOWN_CAUSES]:
        yield tabulate(["cause", "", *_CHANGES], ((c.kind, c.name, *_counts(c)) for c in causes))
    if more := len(found.causes) - len(causes):
        yield f"{more:,} smaller causes are in --json."
    if shifts := [s for s in found.shifts if abs(s.share_after - s.share_before) >= _NOTABLE]:
        yield tabulate(["mix", "", "before", "after", "share"], map(_shift, shifts))
    if found.tables:
        rows = ((name, *_counts(counts)) for name, counts in found.tables.items())
        yield tabulate(["other tables", *_CHANGES], rows)
    if listed:
        yield tabulate(
            ["example", "origin", "change", "cause"],
            ((r.id, r.origin, r.change, "; ".join(map(" ".join, r.causes))) for r in listed),
        )


def _counts(counts: "Counts") -> list[str]:
    return [f"{getattr(counts, change):,}" for change in _CHANGES]


def _shift(shift: "Shift") -> tuple[str, ...]:
    share = f"{shift.share_before:.1%} → {shift.share_after:.1%}"
    return shift.dimension, shift.value, f"{shift.before:,}", f"{shift.after:,}", share


def _describe_example(example: "ExampleDiff", markdown: bool) -> str:
    lines = [f"  {name}: {old} → {new}" for name, (old, new) in example.fields.items()]
    for number, turn in enumerate(example.turns, 1):
        old, new = (describe_messages([m] if m else []) for m in (turn.before, turn.after))
        if turn.change == "same":
            first, *rest = new.splitlines() or [""]
            lines.append(f" {number:>3}{first}{' …' * bool(rest)}")
            continue
        edits = list(unified_diff(old.splitlines(), new.splitlines(), n=1, lineterm=""))[3:]
        if not edits and turn.before and turn.after:
            before, after = map(msgspec.structs.asdict, (turn.before, turn.after))
            names = [name for name in before if before[name] != after[name]]
            edits = [f"!{'':11}{name}: {before[name]} → {after[name]}" for name in names]
        role = (turn.after or turn.before).role  # type: ignore[union-attr]
        lines.append(f" {number:>3}  ({role} message {turn.change})")
        lines += [f"{'':14}…" if e.startswith("@@") else f"{e[0]}   {e[1:]}" for e in edits]
    text = "\n".join(lines)
    if markdown:
        fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
        text = f"\n{fence}diff\n{text}\n{fence}"
    return f"Example {example.id}, turn by turn:\n{text}"


def _markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def cell(value: object) -> str:
        # Titles and file names are the user's text: no link, tag or mention comes of them.
        text = " ".join(str(value).split()).replace("@", "@\N{WORD JOINER}")
        return re.sub(r"[\\`*|<>\[\]&~$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", text)

    lines = [header, ["---"] * len(header), *(list(map(cell, row)) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


COMMANDS = (diff,)
