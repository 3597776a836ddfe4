"""The cause of each changed example.

A build is a function of its inputs. So the cause is what the example records that it used and
that has changed; failing that, the changed inputs that can reach it; failing that, unexplained.
"""

import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec
import polars as pl

from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.corpus import Example, Origin, Problem
from shopcorpus.schemas.labels import Label
from shopcorpus.schemas.orders import Customer, Order
from shopcorpus.schemas.row import BuildReject, Record
from shopcorpus.versions.diff.inputs import Input, Inputs, Kind
from shopcorpus.versions.diff.sides import Change, Sides

__all__ = ["Kind", "explain"]

_NONE = pl.DataFrame(schema=dict.fromkeys(("id", "kind", "name"), pl.String))
_LINKS = ("dialogue_id", "problem_id")


class _Reach(Record, frozen=True, forbid_unknown_fields=True):
    inputs: tuple[str, ...] = ("*",)
    origins: tuple[Origin, ...] = ("log", "trace", "solver", "teacher")
    changes: tuple[Change, ...] = ("added", "removed", "changed")
    plans: bool = False
    knowledge: bool = False


_TABLE = tomllib.loads(Path(__file__).with_name("reach.toml").read_text(encoding="utf-8"))
_REACHES = [*msgspec.convert(_TABLE["reach"], list[_Reach]), _Reach()]


def explain(sides: Sides) -> pl.DataFrame:
    """At least one (id, kind, name) for each example that differs."""
    rows = sides.changes(Example, ["origin", *_LINKS])
    if rows.is_empty():
        return _NONE
    inputs = Inputs(sides)
    general = [(changed, _reach(changed)) for changed in inputs.general()]
    plans = [(changed, reach) for changed, reach in general if reach.plans]
    left_out = pl.concat([_NONE, *_left_out(sides, rows.filter(pl.col("change") != "changed"))])

    def unplanned(rest: pl.DataFrame) -> Iterator[pl.DataFrame]:
        came_or_went = _without(rest.filter(pl.col("change") != "changed"), left_out)
        return _reached(sides, came_or_went, plans)

    steps: list[Callable[[pl.DataFrame], Iterator[pl.DataFrame]]] = [
        lambda rest: _from_logs(sides, rest),
        unplanned,
        lambda rest: _recorded(sides, inputs, rest),
        lambda rest: _shown(sides, inputs, rest),
        lambda rest: _reached(sides, rest, general),
    ]
    found = []
    for step in steps:
        if not rows.is_empty():
            found.append(pl.concat([_NONE, *step(rows)]))
            rows = _without(rows, found[-1])
    unexplained = _named(_without(rows, left_out), "unexplained", pl.lit(""))
    return pl.concat([*found, left_out, unexplained])


def _without(rows: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    return rows.join(others.select("id"), on="id", how="anti") if len(others) else rows


def _reach(changed: Input) -> _Reach:
    return next(r for r in _REACHES if any(fnmatchcase(changed.key, key) for key in r.inputs))


def _named(rows: pl.DataFrame, kind: Kind, name: pl.Expr) -> pl.DataFrame:
    return rows.with_columns(kind=pl.lit(kind), name=name).select(_NONE.columns)


def _from_logs(sides: Sides, rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    dialogues = sides.changes(Dialogue, ["source"]).rename({"id": "dialogue_id", "change": "how"})
    how = {"added": "new dialogues in ", "changed": "updated dialogues in "}
    name = pl.col("how").replace_strict(how, default="dialogues no longer in ")
    editions = sides.forms(Dialogue, ["redaction"]).with_columns(pl.col("redaction").fill_null(1))
    again = editions.filter(pl.col("redaction").n_unique().over("id") > 1)["id"]
    is_again = pl.col("dialogue_id").is_in(again.to_list())
    name = pl.when(is_again).then(pl.lit("dialogues redacted again in ")).otherwise(name)
    name += pl.col("source")
    yield _named(rows.join(dialogues, on="dialogue_id"), "logs", name)


def _left_out(sides: Sides, rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """For an example that one version lacks, what that version's reject says."""
    for change, snapshot in (("added", sides.before), ("removed", sides.after)):
        if (own := rows.filter(change=change)).is_empty():
            continue
        rejects = pl.DataFrame(snapshot.columns(BuildReject, ["row_id", "stage", "checks"]))
        why = pl.col("checks").list.first().fill_null(pl.col("stage"))
        name = pl.lit("before, by " if change == "added" else "by ") + why
        for link in ("id", *_LINKS):
            joined = own.join(rejects.drop("id"), left_on=link, right_on="row_id")
            yield _named(joined, "left out", name).unique()


def _recorded(sides: Sides, inputs: Inputs, rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """What the example's own columns name."""

    def using(column: str, names: Mapping[str, str]) -> pl.DataFrame:
        return sides.listing(Example, column, names).join(rows.select("id"), on="id", how="semi")

    name, rules = pl.col("name"), {rule: rule for rule in inputs.rules}
    deciding = sides.listing(Problem, "rules", rules).rename({"id": "problem_id"})
    used = [
        using("rules", rules),
        using("knowledge", inputs.rule_passages),
        rows.join(deciding, on="problem_id").select("id", "name"),
    ]
    yield _named(pl.concat(used).unique(), "rule", name)
    passages = {p.id: f"{p.source}: {p.title}" for p in inputs.passages}
    yield _named(using("knowledge", passages), "policy", name)
    if subjects := sides.changes(Label, ["subject"])["subject"].to_list():
        labelled = rows.filter(pl.col("id").is_in(subjects) | pl.col("dialogue_id").is_in(subjects))
        yield _named(labelled, "label", pl.lit("a turn was labelled"))
    buyers = sides.changes(Customer, ["source_id"])["source_id"].to_list()
    if buyers := buyers + sides.changes(Order, ["customer_id"])["customer_id"].to_list():
        theirs = sides.forms(Example, ["customer_id"]).filter(pl.col("customer_id").is_in(buyers))
        theirs = theirs.join(rows, on="id", how="semi")
        yield _named(theirs.unique("id"), "orders", pl.lit("the customer's account or orders"))


def _shown(sides: Sides, inputs: Inputs, rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """What the example's messages show: a product by its title, a passage that a tool found."""
    titles = {product.title for products in inputs.products for product in products}
    products = {spelt: title for title in titles for spelt in (_escaped(title), _twice(title))}
    yield _named(sides.mentions(rows, products).unique(), "catalog", pl.col("name"))
    quote = _escaped('"')
    passages = {quote + _twice(p.title) + quote: f"{p.source}: {p.title}" for p in inputs.passages}
    yield _named(sides.mentions(rows, passages).unique(), "policy", pl.col("name"))


def _reached(
    sides: Sides, rows: pl.DataFrame, general: Iterable[tuple[Input, _Reach]]
) -> Iterator[pl.DataFrame]:
    for changed, reach in general:
        own = rows.filter(
            pl.col("origin").is_in(list(reach.origins)), pl.col("change").is_in(list(reach.changes))
        )
        if reach.knowledge:
            forms = sides.forms(Example, ["knowledge"])
            old, new = (forms.filter(is_after=side) for side in (False, True))
            same = old.join(new, on="id").filter(pl.col("knowledge") == pl.col("knowledge_right"))
            own = own.join(same, on="id", how="anti")
        yield _named(own, changed.kind, pl.lit(changed.name))


def _escaped(text: str) -> str:
    return msgspec.json.encode(text).decode()[1:-1]


def _twice(text: str) -> str:
    """As it stands in a tool's result, which is JSON inside the JSON of the messages."""
    return _escaped(_escaped(text))
