"""What a reader is. Each file under `readers/` defines one, as `READER`."""

import importlib
import pkgutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from shopcorpus.ingest.source import Source
from shopcorpus.schemas.row import Reject, Row
from shopcorpus.warehouse.workspace import Kind


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    currency: str = "USD"
    """Of prices that name none."""
    mapping: Mapping[str, str] = field(default_factory=dict)
    """`--map`: our field to a header or a 1-based position."""
    agent_roles: tuple[str, ...] = ()
    """`--agent-role`: the values of the role column that mean the shop."""


@dataclass(frozen=True, kw_only=True)
class Reader:
    name: str
    """What `--format` calls it."""
    detect: Callable[[Source], bool]
    read: Callable[[Sequence[Source], ReadOptions], Iterator[Row]]
    """Gets all files of its format at once, so that it can join them. Every input record comes
    out as a row or as a `Reject`, with its personal details still in it."""


def reject(source: Source, line: int | None, reason: str, raw: object = "") -> Reject:
    return Reject.of("ingest", reason, source.name, line, str(raw))


@cache
def readers(kind: Kind) -> dict[str, Reader]:
    package = importlib.import_module(f"shopcorpus.ingest.readers.{kind}")
    names = (module.name for module in pkgutil.iter_modules(package.__path__))
    modules = (importlib.import_module(f"{package.__name__}.{name}") for name in names)
    return {module.READER.name: module.READER for module in modules if hasattr(module, "READER")}
