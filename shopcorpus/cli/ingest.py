"""The `ingest` command."""

import io
import re
import shlex
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from shopcorpus.cli.common import emit, json_option, open_workspace
from shopcorpus.errors import InputError
from shopcorpus.plurals import counted

if TYPE_CHECKING:
    from shopcorpus.ingest.reading import FormatPreview
    from shopcorpus.ingest.report import IngestReport
    from shopcorpus.ingest.stage import Preview
    from shopcorpus.warehouse.workspace import Kind, Workspace

_BOOKKEEPING = ("id", "stand_ins", "known_by", "origins", "marks", "redaction", "provisional")
_ONLY_FOR = {
    "agent_roles": ("logs",),
    "scales": ("logs",),
    "brands": ("logs",),
    "channels": ("logs",),
    "since": ("logs",),
    "until": ("logs",),
    "valid_from": ("policies",),
    "replace": ("catalog", "policies"),
}
_PREVIEW_FILES = 10
_PREVIEW_ITEMS = 6
_PREVIEW_CHARACTERS = 300


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a date such as 2025-03-31.") from None


def _pair(text: str) -> tuple[str, str]:
    field, _, column = map(str.strip, text.partition("="))
    if not field or not column:
        raise ValueError(f"{text!r} is not FIELD=COLUMN, such as text=Body or text=5.")
    return field.lower(), column


def _scale(text: str) -> tuple[str, str]:
    from shopcorpus.schemas.config.logs import SCALE

    name, _, scale = map(str.strip, text.rpartition("="))
    if not re.match(SCALE, scale):
        raise ValueError(f"{text!r} is not [NAME=]WORST..BEST, such as 1..5, or [NAME=]none.")
    return name or "rating", scale


def _currency(text: str) -> str:
    if not re.fullmatch("[A-Za-z]{3}", text):
        raise ValueError(f"{text!r} is not a currency code such as EUR.")
    return text.upper()


def _encoding(text: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), text)
    except LookupError:
        raise ValueError(f"{text!r} is not an encoding such as shift_jis or cp1251.") from None
    return text


@click.command()
@click.argument("kind", type=click.Choice(["logs", "catalog", "orders", "policies"]))
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=Path)
@click.option(
    "--preview",
    "--dry-run",
    "dry_run",
    is_flag=True,
    help="Show how the files would be read; store nothing.",
)
@click.option("--format", metavar="NAME", help="The export's format, if it is not detected.")
@click.option(
    "--map",
    "mapping",
    type=_pair,
    multiple=True,
    metavar="FIELD=COLUMN",
    help="The header or 1-based position that holds a field. Repeatable.",
)
@click.option(
    "--agent-role",
    "agent_roles",
    multiple=True,
    metavar="VALUE",
    help="A role, or a sender in a transcript, that is the shop. Repeatable.",
)
@click.option(
    "--scale",
    "scales",
    type=_scale,
    multiple=True,
    metavar="[NAME=]WORST..BEST",
    help="The scale of the rating, or of the score of this name; or none. Repeatable.",
)
@click.option(
    "--allow",
    "allowed",
    multiple=True,
    metavar="NAME",
    help="Accept what a refusal names, such as no-prices. Repeatable.",
)
@click.option(
    "--source",
    "source_name",
    default="",
    metavar="NAME",
    help="Keep this export's ids apart from another's.",
)
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read 03/04/2025.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark of prices.")
@click.option("--currency", type=_currency, metavar="CODE", help="Of prices that name none.")
@click.option("--encoding", type=_encoding, metavar="NAME", help="If it is not detected.")
@click.option("--brand", "brands", multiple=True, metavar="NAME", help="Keep only this brand.")
@click.option(
    "--channel", "channels", multiple=True, metavar="NAME", help="Keep only this channel."
)
@click.option("--since", type=_day, metavar="DAY", help="Keep dialogues begun on or after it.")
@click.option("--until", type=_day, metavar="DAY", help="Keep dialogues begun on or before it.")
@click.option("--valid-from", type=_day, metavar="DAY", help="When undated policies took effect.")
@click.option("--replace", is_flag=True, help="Retire the products or policies that are not here.")
@json_option
def ingest(
    kind: "Kind", paths: tuple[Path, ...], dry_run: bool, as_json: bool, **given: Any
) -> None:
    """Read exports into the warehouse, with personal details replaced.

    A PATH is a file, a folder, a zip archive or a glob. The same file twice adds nothing, and a
    later export updates what changed.
    """
    from shopcorpus.ingest import stage
    from shopcorpus.ingest.reader import ReadOptions
    from shopcorpus.ingest.screening import Filter

    _check_usage(kind, given)
    workspace = open_workspace()
    replace = given.pop("replace")
    only = Filter(**{name: given.pop(name) for name in ("brands", "channels", "since", "until")})
    given["currency"] = given["currency"] or workspace.config.shop.currency
    given["mapping"], given["scales"] = dict(given["mapping"]), dict(given["scales"])
    options = ReadOptions(**given)
    result: Preview | IngestReport
    if dry_run:
        preview = stage.preview(workspace, kind, paths, options, only)
        lines = [*_understood(preview.formats), "Preview: nothing was stored."]
        result, found = preview, bool(preview.formats)
    else:
        report = stage.ingest(workspace, kind, paths, options, only=only, replace=replace)
        lines = [*_understood(report.understood), _report_text(report)]
        result, found = report, bool(report.formats)
    if not found:
        raise InputError(f"Found no file of {kind} to read in {', '.join(map(str, paths))}.")
    lines[-1:-1] = [f"Scale of `{name}`: {scale}." for name, scale in result.scales.items()]
    emit(as_json, result, "\n".join(lines))
    if kind == "logs" and not dry_run:
        _offer_bot(workspace)


def _offer_bot(workspace: "Workspace") -> None:
    from shopcorpus.dialogues.drafting import can_draft

    if can_draft(workspace):
        elsewhere = workspace.root != Path.cwd().resolve()
        command = f"shopcorpus {f'-C {shlex.quote(str(workspace.root))} ' * elsewhere}bot init"
        offer = (
            "These logs have a bot's prompt. To write bot/prompt.md and bot/tools.json from them:"
        )
        click.echo(f"{offer}\n  {command}", err=True)


def _check_usage(kind: "Kind", given: dict[str, Any]) -> None:
    from shopcorpus.ingest.plausibility import SIGNS

    if unknown := set(given["allowed"]) - {*SIGNS, "unused-columns"}:
        raise click.UsageError(
            f"--allow takes unused-columns, {', '.join(SIGNS)}; not {unknown.pop()!r}."
        )
    for parameter in ingest.params:
        kinds = _ONLY_FOR.get(parameter.name or "", (kind,))
        if kind not in kinds and given[parameter.name or ""]:
            raise click.UsageError(f"{parameter.opts[0]} is only for {' and '.join(kinds)}.")
    if given["replace"] and given["source_name"]:
        raise click.UsageError("--replace would retire the rows of every other --source too.")
    if given["since"] and given["until"] and given["since"] > given["until"]:
        raise click.UsageError("--since is after --until, so nothing would be kept.")


def _report_text(report: "IngestReport") -> str:
    def listed(counts: dict[str, int]) -> str:
        return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)

    files = sum(report.formats.values())
    changes = listed(
        {"new": report.added, "updated": report.updated, "unchanged": report.unchanged}
    )
    return (
        f"Read {counted(files, 'file')} as {', '.join(report.formats)}. "
        + f"Accepted {report.accepted:,}"
        + (f" ({changes})" if changes else "")
        + (f", with {listed(report.also)}" if report.also else "")
        + f", rejected {report.rejected:,}"
        + (f" ({report.filtered:,} by the filters)" if report.filtered else "")
        + (f", retired {report.retired:,}." if report.retired else ".")
    )


def _understood(formats: list["FormatPreview"]) -> list[str]:
    import yaml

    lines = []
    for found in formats:
        lines.append(f"Format: {found.format}")
        for _, alike in groupby(found.files[:_PREVIEW_FILES], lambda file: file.lines()):
            files = list(alike)
            lines += [*(f"File: {f.file} ({f.container})" for f in files), *files[0].lines()]
        if len(found.files) > _PREVIEW_FILES:
            lines.append(f"and {len(found.files) - _PREVIEW_FILES:,} more files")
        records = list(map(_abridged, found.records))
        lines += ["", yaml.safe_dump(records, allow_unicode=True, sort_keys=False, width=100)]
    return lines


def _abridged(value: Any) -> Any:
    if isinstance(value, msgspec.Struct):
        names = (name for name in msgspec.to_builtins(value) if name not in _BOOKKEEPING)
        return {name: _abridged(getattr(value, name)) for name in names}
    if isinstance(value, dict):
        return {key: _abridged(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        rest = [f"… {len(value) - _PREVIEW_ITEMS} more"] * (len(value) > _PREVIEW_ITEMS)
        return [*map(_abridged, value[:_PREVIEW_ITEMS]), *rest]
    if isinstance(value, str) and len(value) > _PREVIEW_CHARACTERS:
        return value[:_PREVIEW_CHARACTERS] + "…"
    return msgspec.to_builtins(value)


COMMANDS = (ingest,)
