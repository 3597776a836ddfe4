"""What a reader is. Each file under `readers/` defines one as `READER`, or `READERS`."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from typing import Literal, TypeVar

import msgspec

from shopcorpus.ingest.columns import Columns
from shopcorpus.ingest.containers.item import excerpt
from shopcorpus.ingest.dates import Order
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.row import Reject, Row
from shopcorpus.warehouse.workspace import Kind

S = TypeVar("S")
T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    format: str | None = None
    encoding: str | None = None
    """Both are detected unless they are given."""
    currency: str = "USD"
    """Of prices that name none."""
    mapping: Mapping[str, str] = field(default_factory=dict)
    """`--map`: our field to a header or a 1-based position."""
    agent_roles: tuple[str, ...] = ()
    """`--agent-role`: the values of the role column that mean the shop."""
    scales: Mapping[str, str] = field(default_factory=dict)
    """`--scale`: a score's name to its worst and best value."""
    allowed: tuple[str, ...] = ()
    """`--allow`: the signs of a misreading that are no such thing in these files."""
    date_order: Order = None
    decimal: Literal[".", ","] | None = None
    source_name: str = ""
    """`--source`: tells apart two exports whose ids collide."""
    valid_from: date | None = None
    """`--valid-from`: the day from which a policy holds, if it does not say so itself."""

    def row_id(self, platform: str, *key: object) -> str:
        """The id of the row that `platform` knows by `key`, whichever file it came in."""
        return stable_id([self.source_name, platform] if self.source_name else platform, *key)


@dataclass(frozen=True, kw_only=True)
class Reader:
    name: str
    """What `--format` calls it."""
    detect: Callable[[Source], bool]
    read: Callable[[Sequence[Source], ReadOptions], Iterator[Row]]
    """Gets all files of its format at once, so that it can join them. Every input record comes
    out as a row or as a `Reject`, with its personal details still in it."""
    columns: Columns | None = None
    """Set by readers of any table. They are tried last, and are the ones that take `--map`."""
    allowed: tuple[str, ...] = ()
    """What would be a sign of misreading in another format, such as `no-lines`."""


def reject(source: Source, line: int | None, reason: str, raw: object = "") -> Reject:
    text = raw if isinstance(raw, str) else msgspec.json.encode(raw, enc_hook=str).decode()
    return Reject.of("ingest", excerpt(reason), source.name, line, excerpt(text))


def placed(fault: Reject, position: int) -> Reject:
    """A line may start thousands of records, and a reject keeps no value to search for."""
    place = f" (record {position}, counting from that line)" if position > 1 else ""
    return msgspec.structs.replace(fault, reason=fault.reason + place)


def convert(
    source: Source, items: Iterable[Item], shape: type[S], make: Callable[[S, int], T]
) -> Iterator[T | Reject]:
    """For each item, `make(value as shape, line)`, or a reject that says why that failed.

    `make` refuses a record by raising `ValueError`.
    """
    last, position = 0, 0
    for line, value, error in items:
        last, position = line, position + 1 if line == last else 1
        if error:
            yield placed(reject(source, line, error, value), position)
            continue
        try:
            made: T | Reject = make(msgspec.convert(value, shape, strict=False), line)
        except (msgspec.ValidationError, ValueError, ArithmeticError) as fault:
            made = placed(reject(source, line, str(fault).replace("`$.", "`"), value), position)
        yield made


@cache
def readers(kind: Kind) -> dict[str, Reader]:
    """By name, in the order in which they are tried."""
    package = importlib.import_module(f"shopcorpus.ingest.readers.{kind}")
    names = (module.name for module in pkgutil.iter_modules(package.__path__))
    modules = (importlib.import_module(f"{package.__name__}.{name}") for name in names)
    found: list[Reader] = []
    for module in modules:
        found += [module.READER] if hasattr(module, "READER") else getattr(module, "READERS", [])
    # Of the readers of any table, the one that asks for the most columns knows the most.
    found.sort(key=lambda r: (1, -len(r.columns.required)) if r.columns else (0, 0))
    return {reader.name: reader for reader in found}
