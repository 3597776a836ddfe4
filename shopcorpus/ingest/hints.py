"""Options that would read a refused file. Each is tried on the file before it is offered."""

import logging
import re
import shlex
from collections.abc import Iterator
from dataclasses import fields, replace
from itertools import islice
from typing import Any

from shopcorpus.errors import InputError
from shopcorpus.ingest.columns import DoubtError, Fix, shown
from shopcorpus.ingest.likeness import LOOKS, check_columns
from shopcorpus.ingest.plausibility import Tally
from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.row import Reject
from shopcorpus.warehouse.workspace import Kind

_SAMPLE_ROWS, _TRIALS = 1000, 60


class _Sample(Source):
    def records(self, *args: Any, **named: Any) -> Iterator[Item]:
        return islice(super().records(*args, **named), _SAMPLE_ROWS)

    def cells(self) -> Iterator[Item]:
        return islice(super().cells(), _SAMPLE_ROWS)


def hint(kind: Kind, reader: Reader, source: Source, options: ReadOptions) -> str:
    """A sentence with the options to add, or nothing if none that was tried works."""
    sample = _Sample(**{field.name: getattr(source, field.name) for field in fields(source)})
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)  # A trial's warnings are about a reading that nobody chose.
    try:
        found = _Search(kind, reader, sample, options).completed(())
    finally:
        logging.disable(before)
    choices = [shlex.join(word for fix in fixes for word in fix) for fixes in found]
    ask = "Add this" if len(choices) == 1 else "Only you can tell which is right. Add one of these"
    return (
        f"{ask}, and see the result with --preview:\n  " + "\n  ".join(choices) if choices else ""
    )


class _Search:
    def __init__(self, kind: Kind, reader: Reader, source: Source, options: ReadOptions) -> None:
        self._kind, self._reader, self._source, self._options = kind, reader, source, options
        self._tried: set[frozenset[Fix]] = set()

    def completed(self, fixes: tuple[Fix, ...]) -> list[tuple[Fix, ...]]:
        """The likeliest ways to add to these options so that nothing is left in doubt."""
        if frozenset(fixes) in self._tried or len(self._tried) >= _TRIALS:
            return []
        self._tried.add(frozenset(fixes))
        options = _applied(self._options, fixes)
        try:
            return [fixes] if self._reads_well(options) and fixes else []
        except DoubtError as doubt:
            steps = self._steps(doubt, options, fixes)
        except InputError:
            return []
        for rank in sorted(set(steps.values())):
            tried = (self.completed((*fixes, fix)) for fix in steps if steps[fix] == rank)
            if found := [whole for wholes in tried for whole in wholes]:
                return found[:4]
        return []

    def _steps(self, doubt: DoubtError, now: ReadOptions, made: tuple[Fix, ...]) -> dict[Fix, int]:
        steps = {fix: -1 for fix in doubt.fixes if fix not in made}
        columns, looks = self._reader.columns, LOOKS.get(self._kind, {})
        for field in doubt.fields:
            is_made = any(value.startswith(f"{field}=") for _, value in made)
            if not columns or field not in columns.names or is_made:
                continue
            if look := looks.get("price" if field == "line_total" else field):
                rows = (i.value for i in columns.cells(self._source, now.mapping) if not i.error)
                fits = re.compile(look.value or r"\S", re.IGNORECASE).search
                names = {n for r in rows for n in r if fits(r[n])} - set(now.mapping.values())
                ranks = {n: look.rank(n) for n in look.best(sorted(names)) if shown(n) == n}
                # Any number passes for a price, so a less likely one is never a second choice.
                last = min(ranks.values(), default=0) if field == "price" else len(look.like)
                steps |= {("--map", f"{field}={n}"): r for n, r in ranks.items() if r <= last}
        return steps

    def _reads_well(self, options: ReadOptions) -> bool:
        if self._reader.columns:
            check_columns(self._kind, self._reader.columns, self._source, options)
        tally, kept, lost = Tally(self._reader), 0, set()
        for row in self._reader.read([self._source], options):
            tally.add(row)
            if not isinstance(row, Reject):
                kept += len(getattr(row, "messages", [row]))
            elif not row.reason.endswith("is empty"):
                lost.add(row.line)
        tally.check("", options.allowed)
        # Either of two codes would give two sides, so the words must say which is the shop.
        is_guess = tally.seen["swapped-sides", False] <= 2 * tally.seen["swapped-sides", True]
        is_added = options.agent_roles != self._options.agent_roles
        return kept > 2 * len(lost) and not (is_added and is_guess)


def _applied(options: ReadOptions, fixes: tuple[Fix, ...]) -> ReadOptions:
    mapped = dict(value.split("=", 1) for option, value in fixes if option == "--map")
    mapping = {**options.mapping, **mapped}
    roles = (*options.agent_roles, *(value for option, value in fixes if option == "--agent-role"))
    currency = dict(fixes).get("--currency", options.currency)
    return replace(options, mapping=mapping, agent_roles=roles, currency=currency)
