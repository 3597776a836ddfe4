"""The checks as they are declared: ours in `checks.toml`, with a workspace's changes on top."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec

from shopcorpus.errors import InputError, nearest
from shopcorpus.schemas.checks import Severity
from shopcorpus.schemas.config import GateConfig
from shopcorpus.schemas.row import Record

FILE = "checks.toml"
FORMAT = 1

REJECTING = ("dialogues", "examples", "pairs", "overlaps")
"""The suites whose rows can be left out of a version."""

_OURS = Path(__file__).with_name(FILE)


class _Keys(Record, frozen=True):
    expect: str
    about: str = ""
    severity: Severity | Literal["off"] | None = None
    where: str = ""
    setting: Literal["gate.max_tokens", "gate.max_reject_share"] | None = None
    """Supplies `max_value`, unless that is given."""


KEYS = _Keys.__struct_fields__


class Declaration(Record, kw_only=True, frozen=True):
    id: str
    about: str
    expect: str
    arguments: dict[str, Any]
    where: str
    severity: Severity
    setting: str
    """Where the user changes it."""
    changed: bool
    """Whether the workspace's file has a say in it."""


def template() -> str:
    """The file that `init` writes. The defaults are comments, so that later releases' apply."""
    heading = _OURS.with_name("workspace.toml").read_text(encoding="utf-8")
    return heading + "\n" + re.sub(r"(?m)^(?=[^#\n])", "# ", _OURS.read_text(encoding="utf-8"))


def load_declarations(path: Path, config: GateConfig) -> dict[str, list[Declaration]]:
    """By suite, without those that are switched off."""
    ours = tomllib.loads(_OURS.read_text(encoding="utf-8"))
    theirs = _read(path, ours)
    suites: dict[str, list[Declaration]] = {}
    for suite, defaults in ours.items():
        suites[suite] = []
        for name in defaults | theirs.get(suite, {}):
            changes = theirs.get(suite, {}).get(name, {})
            try:
                given = _merged(name, defaults, changes)
                keys = msgspec.convert(given, _Keys)
            except ValueError as error:
                cause = str(error).replace("`$.", "`")
                if "`severity`" in cause:
                    cause += '. Use "reject", "fail", "warn" or "off"'
                raise InputError(f"{path}: [{suite}.{name}]: {cause}.") from error
            if keys.severity == "off":
                continue
            arguments = {key: value for key, value in given.items() if key not in KEYS}
            setting = f"[{suite}.{name}] in {FILE}"
            if keys.setting and "max_value" not in arguments:
                arguments["max_value"] = getattr(config, keys.setting.removeprefix("gate."))
                setting = f"{keys.setting} in shopcorpus.toml"
            suites[suite].append(
                Declaration(
                    id=f"{suite}.{name}",
                    about=keys.about or f"{suite}.{name} holds",
                    expect="".join(w[:1].upper() + w[1:] for w in keys.expect.split("_")),
                    arguments=arguments,
                    where=keys.where,
                    severity=keys.severity or ("reject" if suite in REJECTING else "fail"),
                    setting=setting,
                    changed=bool(changes),
                )
            )
    return suites


def _merged(name: str, defaults: Mapping[str, Any], changes: object) -> dict[str, Any]:
    if not isinstance(changes, dict):
        raise ValueError(
            "a check is a table. Put this key under a heading of the form [suite.name]"
        )
    if name not in defaults and "expect" not in changes:
        raise ValueError(
            f"no such check. Did you mean `{nearest(name, defaults)}`, or to give `expect`"
        )
    default = defaults.get(name, {})
    # Another expectation would not take the old one's arguments.
    same = changes.get("expect") in (None, default.get("expect"))
    return dict(default | changes if same else changes)


def _read(path: Path, suites: Iterable[str]) -> dict[str, Any]:
    try:
        changes = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}") from error
    if (found := changes.pop("format", FORMAT)) != FORMAT:
        raise InputError(f"{path} has format {found}, and this release reads {FORMAT}. Upgrade it.")
    for suite, checks in changes.items():
        if suite not in suites or not isinstance(checks, dict):
            raise InputError(
                f"{path}: `{suite}` is no suite. Start a check with a heading such as "
                f"[{nearest(suite, suites)}.name]."
            )
    return changes
