"""The rulebook: read from its file, checked as a whole, and drawn from for each problem."""

import logging
import tomllib
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache
from itertools import cycle
from pathlib import Path
from random import Random

from shopcorpus.errors import CheckError, InputError
from shopcorpus.shop.catalog import Catalog
from shopcorpus.shop.rules.analysis import Finding, Logic, Relations, order
from shopcorpus.shop.rules.language import RuleError, Test, Values, unknown
from shopcorpus.shop.rules.rule import Rule
from shopcorpus.shop.rules.shelves import shelves
from shopcorpus.shop.rules.terms import Terms
from shopcorpus.shop.rules.values import Written

SHIPPED = Path(__file__).with_name("rules.toml")
MAX_RULES = 500

log = logging.getLogger(__name__)


class Rulebook:
    def __init__(self, rules: Iterable[Rule], name: str = "rules.toml") -> None:
        self.name = name
        self.all = {rule.id: rule for rule in rules}
        self.rules = {rule.id: rule for rule in self.all.values() if rule.entry.enabled}
        """The rules that are switched on, by id, in the order of the file."""
        self._relations = Relations(list(self.rules.values()))
        self._stated: dict[str, Values] = {
            rule.id: {name: value.stated for name, value in rule.values.items()}
            for rule in self.all.values()
        }

    @classmethod
    def parse(cls, text: str, name: str = "rules.toml") -> "Rulebook":
        """Read the rules and check each alone. `findings` says how they get on together."""
        try:
            tables = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{name}: {error}") from error
        if len(tables) > MAX_RULES:
            raise InputError(f"{name}: a rulebook holds at most {MAX_RULES} rules.")
        return cls((_read(id_, table, tables, name) for id_, table in tables.items()), name)

    def with_rule(self, rule_id: str, table: object) -> "Rulebook":
        """This book with one rule added or replaced."""
        rules = {**self.all, rule_id: _read(rule_id, table, self.all, self.name)}
        return Rulebook(rules.values(), self.name)

    @staticmethod
    @cache
    def shipped() -> "Rulebook":
        return Rulebook.parse(SHIPPED.read_text(encoding="utf-8"))

    @cached_property
    def findings(self) -> list[Finding]:
        """Conflicts and unreachable rules."""
        return Logic(self._relations, self._stated, "USD").findings()

    def checked(self) -> "Rulebook":
        """This book, after refusing any conflict and warning of each unreachable rule."""
        if conflicts := [f.text for f in self.findings if f.kind == "conflict"]:
            raise CheckError(f"{self.name}: " + "\n".join(conflicts))
        for finding in self.findings:
            log.warning("%s: %s", self.name, finding.text)
        return self

    def only(self, topic: str) -> "Rulebook":
        return Rulebook((r for r in self.all.values() if r.entry.topic == topic), self.name)

    def stated(self, currency: str) -> Terms:
        """The rules with their values as the file states them."""
        return Terms(self._relations, self._stated, currency)

    def draw(self, rng: Random, catalog: Catalog) -> Terms:
        """The rules of one problem. Confirmed values stay, and the others vary.

        A value never passes another that is tested against the same fact. The drawn rules thus
        overlap just as the stated ones do, so they cannot come into conflict.
        """
        stock = shelves(catalog)
        groups = cycle(rng.sample(stock.groups, min(len(stock.groups), 32)))
        values = dict(self._stated)
        # Twice, so that a value can follow its neighbour to another price level.
        for rule in self._varied * (2 if stock.scale > 1 else 1):
            drawn = values[rule.id] = dict(values[rule.id])
            for name, value in rule.values.items():
                if value.unit == "category" and stock.groups:
                    drawn[name] = (next(groups),)
                    continue
                for option in _from_anywhere(value.vary, rng):
                    if value.unit == "money" and not isinstance(option, tuple):
                        option *= stock.scale
                    if self._keeps_order(rule, name, option, values, stock.currency):
                        drawn[name] = option
                        break
        return Terms(self._relations, values, stock.currency)

    @cached_property
    def _varied(self) -> list[Rule]:
        return [rule for rule in self.rules.values() if rule.values and not rule.entry.confirmed]

    def _keeps_order(
        self, rule: Rule, name: str, option: Written, values: dict[str, Values], currency: str
    ) -> bool:
        for mine, other, theirs, rivals in self._relations.links.get((rule.id, name), ()):
            stated, now = (_operand(theirs, v[other]) for v in (self._stated, values))
            before = _order(mine, rule.values[name].stated, theirs, stated, "USD")
            # Equal values may part, unless the gap between them could fall to two rivals.
            free = before == (0,) and not rivals
            if not free and _order(mine, option, theirs, now, currency) != before:
                return False
        return True


def _read(rule_id: str, table: object, ids: Iterable[str], name: str) -> Rule:
    try:
        rule = Rule.parse(rule_id, table)
        for other in rule.entry.overrides:
            if other == rule_id or other not in ids:
                raise unknown("rule in `overrides`", other, sorted(set(ids) - {rule_id}))
    except RuleError as error:
        raise InputError(f"{name}: [{rule_id}]: {error}") from error
    return rule


def _from_anywhere(options: tuple[Written, ...], rng: Random) -> Iterator[Written]:
    start = int(rng.random() * len(options))
    return iter(options[start:] + options[:start])


def _operand(test: Test, values: Values) -> Written:
    return values[test.operand] if isinstance(test.operand, str) else test.operand


@lru_cache(maxsize=16384)
def _order(first: Test, a: Written, second: Test, b: Written, currency: str) -> tuple[object, ...]:
    pairs = ((first, a), (second, b))
    return order(*(test.bind({str(test.operand): v}, currency)[1] for test, v in pairs))
