"""Columns that look like a field's. One that is left unused may change what the rest mean."""

import re
import tomllib
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import msgspec

from shopcorpus.ingest.columns import Columns, DoubtError, shown
from shopcorpus.ingest.containers.layout import SAMPLE_ROWS
from shopcorpus.ingest.reader import ReadOptions
from shopcorpus.ingest.readers.values import bare
from shopcorpus.ingest.source import Source
from shopcorpus.warehouse.workspace import Kind

_SIGNS = {"€": "EUR", "£": "GBP", "₹": "INR"}
_CURRENCY = re.compile(r"(?<![a-z])(usd|eur|gbp|aud|cad|chf|inr|jpy|cny|brl|pln|sek)\b|[€£₹]")
_NUMBERS_KEY = re.compile(r'"([\w -]+)": ?"?\d')


class Look(msgspec.Struct):
    like: list[str]
    unlike: str = "(?!)"
    value: str = ""
    holds: str = ""

    def rank(self, column: str) -> int:
        """From 0 for the likeliest names to `len(like)` for one that is not alike."""
        words = re.sub(r"[\W_]+", " ", column).strip()
        ranks = (rank for rank, like in enumerate(self.like) if re.search(like, words))
        return len(self.like) if re.search(self.unlike, words) else next(ranks, len(self.like))

    def best(self, columns: Iterable[str]) -> list[str]:
        alike = [column for column in columns if self.rank(column) < len(self.like)]
        return sorted(alike, key=self.rank)


LOOKS = msgspec.convert(
    tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")),
    dict[str, dict[str, Look]],
)


def check_columns(kind: Kind, columns: Columns, source: Source, options: ReadOptions) -> None:
    """Refuse a file if a column that matters was passed over."""
    used = columns.describe(source, options.mapping)
    unused = columns.unused(source, options.mapping)
    looks = LOOKS.get(kind, {})
    for field in sorted(looks, key=lambda field: (not looks[field].holds, "price" not in field)):
        look = looks[field]
        if field in options.mapping or not (look.value and (look.holds or field in columns.names)):
            continue
        # A table of questions and answers is in order whatever its times.
        if _is_settled(field, used, options) or (field == "time" and "answer" in used):
            continue
        own = used.get(field, "")
        rivals = [name for name in look.best(unused) if look.rank(name) <= look.rank(own)]
        if found := _first_filled(columns, source, options, rivals, look.value, own):
            said = f"`{shown(found)}` seems to hold {look.holds or f'`{field}`'}, but is unused"
            if own:
                said = f"`{shown(own)}` and `{shown(found)}` could each be the {field}"
            allow = "" if own else "unused-columns"
            # With `--map price`, a sale price counts only if it is mapped too.
            sale = (
                field == "price" and "sale_price" not in options.mapping and used.get("sale_price")
            )
            fixes = [("--map", f"sale_price={sale}")] if sale else []
            raise DoubtError(f"{source}: {said}.", fields=[field], fixes=fixes, allow=allow)
    if (
        outer := used.get("variants") or used.get("lines")
    ) and "unused-columns" not in options.allowed:
        _check_inside(looks, columns, source, options, outer)
    if "currency" not in used and (named := _CURRENCY.search(used.get("price", ""))):
        code = _SIGNS.get(named[0], named[0].upper())
        if code != options.currency:
            raise DoubtError(
                f"{source}: `{used['price']}` is in {code}, not {options.currency}.",
                fixes=[("--currency", code)],
            )


def _check_inside(
    looks: dict[str, Look], columns: Columns, source: Source, options: ReadOptions, outer: str
) -> None:
    """The same for the numbers in a list of variants or lines, which `--map` does not reach."""
    rows = islice(columns.cells(source, options.mapping), SAMPLE_ROWS)
    cells = " ".join(row.value.get(outer, "") for row in rows if not row.error).lower()
    keys = {bare(key): key for key in _NUMBERS_KEY.findall(cells)}
    known = {field: set(map(bare, (field, *names))) for field, names in columns.names.items()}
    unused = sorted(keys[key] for key in keys.keys() - set().union(*known.values()))
    for field in ("price", "sale_price", "stock", "quantity"):
        if (
            field in looks
            and known[field].isdisjoint(keys)
            and (found := looks[field].best(unused))
        ):
            said = f"`{shown(found[0])}` in `{shown(outer)}` seems to hold `{field}`, but is unused"
            raise DoubtError(f"{source}: {said}. Rename it.", allow="unused-columns")


def _is_settled(field: str, used: dict[str, str], options: ReadOptions) -> bool:
    if field == "price":
        is_waived = {"unused-columns", "no-prices"} & set(options.allowed) and field not in used
        return bool(is_waived) or "line_total" in options.mapping
    # A second column may mark the notes.
    if "unused-columns" in options.allowed or (field in used and field != "kind"):
        return True
    if field == "discount":
        return "sale_price" in used or LOOKS["catalog"]["price"].rank(used.get("price", "")) == 0
    if field == "sale_price":
        return "price" in options.mapping
    others = {"customer": "email", "email": "customer", "stock": "variants"}
    others |= {"title": "lines", "quantity": "lines"}
    return others.get(field, "") in used


def _first_filled(
    columns: Columns, source: Source, options: ReadOptions, names: list[str], value: str, own: str
) -> str:
    """The first of these columns with such a value, anywhere in the file, that `own` lacks."""
    pattern = re.compile(value, re.IGNORECASE)
    for item in columns.cells(source, options.mapping) if names else ():
        for name in () if item.error else names:
            cell = item.value.get(name, "")
            if pattern.search(cell) and cell != item.value.get(own):
                return name
    return ""
