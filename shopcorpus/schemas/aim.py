"""Where a model failed on validation problems, as the next build is given it."""

from datetime import datetime

from shopcorpus.schemas.row import Record

FORMAT = 1
PIN = "aim"


class Failures(Record, frozen=True, omit_defaults=False):
    played: int
    failed: int
    rate: float
    """An estimate, which on few problems stays near that of the wider group."""


class WeakRule(Record, kw_only=True, frozen=True):
    """A rule whose problems failed more often than their environments and levels explain."""

    failures: Failures
    expected: float
    """The rate that those do explain."""
    environments: tuple[str, ...]


class Aim(Record, kw_only=True, frozen=True, omit_defaults=False):
    """It holds counts only, and no customer's words."""

    format: int = FORMAT
    model: str
    created_at: datetime
    evaluation: str
    seed: int
    """That of the problems which were played. Those that are aimed get one made from it."""
    overall: Failures
    environments: dict[str, Failures] = {}
    levels: dict[str, dict[int, Failures]] = {}
    """By environment."""
    rules: dict[str, WeakRule] = {}
