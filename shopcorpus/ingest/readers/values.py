"""The small values of catalogs and orders: codes, yes-or-no cells, lists and options."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from importlib.resources import files

import msgspec

from shopcorpus.ingest.columns import Columns
from shopcorpus.ingest.markup import html_to_text
from shopcorpus.ingest.prices import ABSENT, parse_count
from shopcorpus.ingest.source import Item, Source

Cells = dict[str, str]

_DAMAGED = re.compile(r"\d[.,]\d+[eE]\+\d+|#(REF!|VALUE!|DIV/0!|NAME\?|NUM!)")
_CONTROL = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f-\x9f\u200b\ufeff]")


@cache
def vocabulary(section: str) -> dict[str, list[str]]:
    """A section of vocabulary.toml: each of our words, and what exports call it."""
    text = files(__package__).joinpath("vocabulary.toml").read_text(encoding="utf-8")
    entries: dict[str, str] = tomllib.loads(text)[section]
    return {word: list(split(spellings)) for word, spellings in entries.items()}


def known_fields(names: Columns, source: Source) -> dict[str, str]:
    """The column that each field has with no `--map`; none if a required one is missing."""
    return names.describe(source, {}) if names.fit(source) else {}


@lru_cache(maxsize=1024)
def meaning(section: str, cell: str) -> str | None:
    """Our word for a cell, whatever its case and spacing; None for an empty cell."""
    if not (text := identifier(cell)):
        return None
    spelling = str(parse_count(text)) if re.fullmatch(r"\W?\d\W?", text) else bare(text)
    if (word := _meanings(section).get(spelling)) is None:
        known = ", ".join(vocabulary(section))
        raise ValueError(f"cannot read {cell[:40]!r} as a {section}. Change it to one of {known}")
    return word


def flag(cell: str, default: bool) -> bool:
    word = meaning("flag", cell) if cell else None
    return default if word is None else word == "yes"


def code(value: object) -> str:
    """An id, SKU or postal code as text, without what spreadsheets add to keep it text."""
    text = "" if value is None else str(value).strip()
    return text[2:-1] if text.startswith('="') and text.endswith('"') else text.removeprefix("'")


def sku(value: object) -> str:
    """Nothing, if a spreadsheet has destroyed it. What it names is still good."""
    return "" if _DAMAGED.fullmatch(text := code(value)) else text


def identifier(value: object) -> str:
    """A `code` that rows are matched by: were `NULL` an id, all guests would be one customer."""
    if isinstance(value, str) and ((value.isdecimal() and value.isascii()) or not value):
        return value
    text = unicodedata.normalize("NFKC", code(value))
    if _DAMAGED.fullmatch(text):
        raise ValueError(
            f"a spreadsheet has rounded or lost the id {text!r}. Use the original export"
        )
    if text.lower() in ABSENT:
        return ""
    # A column of whole numbers with a gap in it comes back from pandas as floats.
    return text[:-2] if text.endswith(".0") and text[:-2].lstrip("-").isdecimal() else text


def label(text: str) -> str:
    """A title or a name on one line, without markup or control characters."""
    text = html_to_text(text) if "<" in text or "&" in text else text
    return " ".join(unicodedata.normalize("NFC", _CONTROL.sub(" ", text)).split())


def split(cell: str, separators: str = ",") -> tuple[str, ...]:
    """The entries of a JSON list, or of a list in which a backslash escapes a separator."""
    if not cell.startswith("[") and "\\" not in cell:
        return distinct(re.split(f"[{separators}]", cell)) if cell else ()
    if re.fullmatch(r'\[(\s*".*")?\s*\]', cell, re.DOTALL):
        return distinct(msgspec.json.decode(cell, type=list[str]))
    parts = re.split(rf"(?<!\\)[{separators}]", cell)
    return distinct(re.sub(rf"\\([{separators}])", r"\1", part) for part in parts)


def distinct(entries: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, entries))))


def named_values(pairs: Mapping[str, object]) -> dict[str, str]:
    """Options or attributes under lower-case names, so that `Color` and `COLOR` are one."""
    cleaned = ((option_name(name), code(value)) for name, value in pairs.items())
    return {name: value for name, value in cleaned if name and value}


@lru_cache(maxsize=1024)
def option_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).lower().split()).rstrip(".:")


def parse_options(cell: str) -> dict[str, str]:
    """From a JSON object, `Color: Red; Size: M`, or values with no names such as `Red / M`."""
    if not cell:
        return {}
    if cell.startswith("{"):
        return named_values(msgspec.json.decode(cell, type=dict[str, object]))
    pairs = [re.split("[:：=]", part, maxsplit=1) for part in split(cell, ";；|,")]
    if all(len(pair) == 2 for pair in pairs):
        return named_values({pair[0]: pair[1] for pair in pairs})
    return {"option": cell.strip()}


def unnested(items: Iterable[Item], field: str, section: str, renamed: Cells) -> Iterator[Item]:
    """A row for each object in a record's list, such as its variants, under the record's cells."""
    for item in items:
        cell = "" if item.error else item.value.get(field, "")
        if not re.match(r"\[\s*{", cell):
            yield item
            continue
        try:
            entries = msgspec.json.decode(cell, type=list[dict[str, object]])
        except msgspec.MsgspecError as fault:
            yield item._replace(error=f"`{field}` is not a list of objects: {fault}")
            continue
        for entry in entries:
            known = ((_meanings(section).get(bare(key)), value) for key, value in _opened(entry))
            own = {name: _as_cell(value) for name, value in known if name and value is not None}
            inner = {new: own.pop(old) for old, new in renamed.items() if old in own}
            yield Item(item.line, item.value | {field: ""} | inner | own)


def _opened(entry: dict[str, object]) -> Iterable[tuple[str, object]]:
    """A line may hold its product whole, whose status and stock are not the line's."""
    if not isinstance(product := entry.get("product") or entry.get("item"), dict):
        return entry.items()
    named = {key: product.get(key) for key in ("id", "name", "title", "sku", "price")}
    return (named | {key: value for key, value in entry.items() if value is not product}).items()


def _as_cell(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


@lru_cache(maxsize=1024)
def bare(text: str) -> str:
    """Without case, spaces or punctuation, save the sign of a number."""
    return re.sub(r"(?!-\d)[\W_]", "", text.lower())


@cache
def _meanings(section: str) -> dict[str, str]:
    entries = vocabulary(section).items()
    return {bare(spelling): word for word, others in entries for spelling in (word, *others)}
