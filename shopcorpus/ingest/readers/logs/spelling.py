"""Ids and keywords, whatever a spreadsheet or a typist made of them."""

import re
import unicodedata
from decimal import Decimal
from functools import lru_cache

import msgspec

_MISSING = frozenset({"nan", "NaN", "null", "NULL", "None", "N/A", "#N/A", "<NA>", r"\N"})
_EXPONENT = re.compile(r"\d(?:\.\d+)?[eE]\+(\d\d)")
_CODE = re.compile(r"\+?\d{1,3}(?:[.,]\d{1,9})?(?:e[+-]?0?\d)?")
# From twelve digits on, Excel saves a number as it shows it: rounded.
_ROUNDED_FROM = 11


class _Run(msgspec.Struct):
    text: str


def identifier(cell: str) -> str:
    """A spreadsheet or pandas saves the id 11 as `11.0` or `1.1E+01`, and no id as `nan`."""
    cell = cell.strip()
    if cell.endswith((".0", ",0")) and cell[:-2].isdecimal():
        return cell[:-2]
    if "+" in cell and (match := _EXPONENT.fullmatch(cell)) and int(match[1]) < _ROUNDED_FROM:
        return f"{Decimal(cell).normalize():f}"
    return "" if cell in _MISSING else cell


def required_id(cell: str, of: str) -> str:
    if not (id := identifier(cell)):
        raise ValueError(f"the {of} id is empty")
    return id


@lru_cache(1024)
def keyword(cell: str) -> str:
    """A role or a flag as we spell it, whatever its case, width, number format or punctuation."""
    word = identifier(unicodedata.normalize("NFKC", cell)).lower().rstrip(".:。").removeprefix("'")
    if _CODE.fullmatch(word):
        return f"{Decimal(word.replace(',', '.')).normalize():f}"
    return word


def sentences(cell: str) -> str:
    """A text may come as a JSON list: of its sentences, or of its plain and its marked-up runs."""
    try:
        parts = msgspec.json.decode(cell, type=list[str | _Run]) if cell[:1] == "[" else [cell]
    except msgspec.MsgspecError:
        parts = [cell]
    gap = " " if all(isinstance(part, str) for part in parts) else ""
    return gap.join(part if isinstance(part, str) else part.text for part in parts).strip()
