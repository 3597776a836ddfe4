"""Amounts as exports and spreadsheets write them: `$1,299.00`, `1.299,00 €`, `15.00 USD`."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import cached_property
from typing import Literal, NamedTuple

from shopcorpus.schemas.money import decimals, to_minor

DecimalMark = Literal[".", ","]

_LONGEST = 40
LARGEST = 10**15
ABSENT = {"", "-", "--", "–", "—", "n/a", "#n/a", "na", "nan", "none", "null", "\\n"}
"""What databases and spreadsheets write for an empty cell, in lower case."""
_EXPONENT = re.compile(r"-?\d([.,]\d{1,20})?[eE][+-]0?\d")
_AMOUNT = re.compile(r"([^\d.,]*|[A-Za-z]+\. ?)([.,]?\d(?:[\d.,'’ ]*\d)?)(?:[.,]-*)?(\D*)")
# A sign that several currencies share means the shop's own if that is among them, else the first.
_SIGNS = {
    "$": "USD CAD AUD NZD SGD HKD TWD MXN ARS CLP COP BRL UYU",
    "¥": "CNY JPY",
    "£": "GBP EGP",
    "KR": "SEK NOK DKK ISK",
    "元": "CNY TWD HKD",
    "RS": "INR PKR LKR NPR",
    "€": "EUR", "US$": "USD", "C$": "CAD", "CA$": "CAD", "A$": "AUD", "AU$": "AUD",
    "NZ$": "NZD", "HK$": "HKD", "S$": "SGD", "NT$": "TWD", "MX$": "MXN", "R$": "BRL",
    "RMB": "CNY", "CN¥": "CNY", "JP¥": "JPY", "円": "JPY", "₩": "KRW", "원": "KRW",
    "₹": "INR", "₽": "RUB", "₺": "TRY", "₫": "VND", "฿": "THB", "₱": "PHP", "₪": "ILS",
    "₴": "UAH", "₦": "NGN", "ZŁ": "PLN", "KČ": "CZK", "FT": "HUF", "FR": "CHF", "LEI": "RON",
    "RM": "MYR", "RP": "IDR", "R": "ZAR", "美元": "USD", "人民币": "CNY",
}  # fmt: skip
# Where these are spent, a comma in a price only ever groups thousands.
_POINT_CURRENCIES = {"USD", "GBP", "CNY", "AUD", "NZD", "HKD", "SGD", "INR"}


class Price(NamedTuple):
    minor: int
    currency: str


class AmbiguousNumberError(ValueError):
    """The one separator could be a decimal mark or could group thousands."""


def parse_price(value: object, currency: str, decimal: DecimalMark | None = None) -> Price | None:
    """An amount, in `currency` unless it names its own; None for an empty value."""
    text = _text(value)
    if text.lower() in ABSENT:
        return None
    if _EXPONENT.fullmatch(text):
        text, decimal = format(Decimal(text.replace(",", ".")), "f"), "."
    elif isinstance(value, int | float | Decimal):
        decimal = "."
    match = _AMOUNT.fullmatch(text) if len(text) <= _LONGEST else None
    if match is None:
        raise _unreadable(text)
    before, number, after = match.groups()
    if "-" in before + after or "(" in before:
        raise ValueError(f"the amount {text!r} is negative")
    named = _named_currency(before, after, currency, text)
    currency = named or currency
    if decimal is None and _is_ambiguous(number):
        if decimals(currency) == 0:
            decimal = "." if "," in number else ","
        elif named in _POINT_CURRENCIES and "," in number:
            decimal = "."
    minor = to_minor(_number(number, decimal, text), currency)
    if minor >= LARGEST:
        raise ValueError(f"the amount {text!r} is too large to be a price")
    return Price(minor, currency)


def minor_units(value: object, currency: str) -> int | None:
    """An amount from JSON, where the currency is stated apart and the decimal mark is a point."""
    price = parse_price(value, currency, ".")
    return price.minor if price else None


def parse_count(value: object, decimal: DecimalMark | None = None) -> int | None:
    """A quantity such as `12`, `100.0000` or `-3`, less any fraction; None for an empty value."""
    text = _text(value)
    if text.lower() in ABSENT:
        return None
    if _EXPONENT.fullmatch(text):
        return int(Decimal(text.replace(",", ".")))
    # Accountants write -3 as (3) or 3-.
    if not (match := re.fullmatch(r"[+(-]?(\d[\d.,'’ ]{0,17})[)-]?", text)):
        raise _unreadable(text)
    count = int(_number(match[1], "." if isinstance(value, float) else decimal, text))
    return -count if "-" in text or "(" in text else count


def parse_currency(value: str, default: str) -> str:
    """The ISO code for a cell that holds a code or a sign."""
    try:
        return _named_currency(_text(value), "", default, value) or default
    except ValueError:
        raise ValueError(f"unknown currency {value[:_LONGEST]!r}. Use a code such as USD") from None


def infer_decimal(values: Iterable[object]) -> DecimalMark | None:
    """The mark that a column's clear values prove, or None if they prove neither or both."""
    matches = (_AMOUNT.fullmatch(_text(v)[:_LONGEST]) for v in values if isinstance(v, str))
    marks = {mark for match in matches if match and (mark := _proven_mark(match[2]))}
    return marks.pop() if len(marks) == 1 else None


class PriceColumn:
    """Parses the numbers of one file. Only an ambiguous one costs a pass over `values()`."""

    def __init__(self, values: Callable[[], Iterable[object]], decimal: DecimalMark | None) -> None:
        self._values = values
        self._decimal = decimal

    def parse(self, value: object, currency: str) -> Price | None:
        try:
            return parse_price(value, currency, self._decimal)
        except AmbiguousNumberError:
            return parse_price(value, currency, self._inferred)

    def count(self, value: object) -> int | None:
        try:
            return parse_count(value, self._decimal)
        except AmbiguousNumberError:
            return parse_count(value, self._inferred)

    @cached_property
    def _inferred(self) -> DecimalMark | None:
        return infer_decimal(self._values())


def _text(value: object) -> str:
    """NFKC turns full-width digits and signs, and no-break spaces, into plain ones."""
    text = "" if value is None else unicodedata.normalize("NFKC", str(value))
    return text.strip().removeprefix("'").replace("−", "-")


def _named_currency(before: str, after: str, default: str, text: str) -> str | None:
    signs = [sign for part in (before, after) if (sign := part.strip(" .+").upper())]
    named = None
    for sign in signs:
        if sign in _SIGNS:
            codes = _SIGNS[sign].split()
            named = named or (default if default in codes else codes[0])
        elif code := re.fullmatch(r"([A-Z]{3}) ?[$¥£€]?", sign):
            named = code[1]
        else:
            raise ValueError(
                f"{text[:_LONGEST]!r} is no amount in a known currency. Write it as 15.00 USD"
            )
    return named


def _is_ambiguous(number: str) -> bool:
    return re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", number) is not None


def _proven_mark(number: str) -> DecimalMark | None:
    marks = [character for character in number if character in ".,"]
    if not marks or _is_ambiguous(number):
        return None
    last_is_decimal = marks.count(marks[-1]) == 1
    return "." if (marks[-1] == ".") == last_is_decimal else ","


def _number(number: str, decimal: DecimalMark | None, text: str) -> Decimal:
    if decimal is None and _is_ambiguous(number):
        raise AmbiguousNumberError(
            f"in {text!r}, the {number[-4]!r} can be a decimal mark or can group thousands. "
            "Pass --decimal . or --decimal ,"
        )
    whole, _, fraction = number.partition(_proven_mark(number) or decimal or ".")
    # Groups of two are India's: 1,29,999.
    if not re.fullmatch(r"\d*|\d{1,3}(\D\d{2,3})*\D\d{3}", whole) or re.search(r"\D", fraction):
        raise _unreadable(text)
    return Decimal(re.sub(r"\D", "", whole) + "." + fraction)


def _unreadable(text: str) -> ValueError:
    return ValueError(f"cannot read {text[:_LONGEST]!r} as a number. Write it as 1299.00")
