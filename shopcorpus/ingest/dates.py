"""Times as exports and spreadsheets write them. A time that names no zone is taken as UTC."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Literal

from dateutil import parser, tz

DateOrder = Literal["dmy", "mdy"]
Order = DateOrder | Callable[[], DateOrder | None] | None
"""A function, such as `Source.date_order`, is called only for a date that is in doubt."""

_LONGEST = 80
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_CHINESE_DAY = re.compile(r"(\d{4})\s*年\s*(\d\d?)\s*月\s*(\d\d?)\s*[日号]?")
_CHINESE_CLOCK = re.compile(r"(\d\d?)[时点](?:(\d\d?)分?)?(?:(\d\d?)秒)?")
_CHINESE_HALF_DAY = re.compile(r"(上午|下午|晚上)\s*([\d:]+)")
# dateutil reads `GMT+8` as POSIX does, eight hours behind. People mean ahead.
_OFFSET_PREFIX = re.compile(r"(?:GMT|UTC)\s*(?=[+-]\d)")
# CST and IST are left out: each stands for several zones.
_ZONE_HOURS = {
    "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
    "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11,
}  # fmt: skip
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class AmbiguousDateError(ValueError):
    """Day and month could be either way round."""


def parse_time(value: object, order: Order = None) -> datetime | None:
    """A date, Unix time or spreadsheet day number, in UTC; None for an empty value."""
    text = "" if value is None else str(value).strip().removeprefix("'")
    if not text or text.startswith("0000-00-00"):  # MySQL's way to say "never"
        return None
    try:
        time = _parse(text, order)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except AmbiguousDateError:
        raise
    except (ValueError, ArithmeticError):
        raise ValueError(
            f"cannot read {text[:_LONGEST]!r} as a date. Write it as 2026-01-31 14:30 +0100, "
            "or check --date-order"
        ) from None


def infer_date_order(records: Iterable[object]) -> DateOrder | None:
    """The order that days above 12 prove, or None if they prove neither or both.

    Only fields that mostly hold dates count: a customer may write a date the other way round.
    """
    lead: Counter[str] = Counter()
    proofs = defaultdict(set)
    for name, text in _fields(records, ""):
        match = _YEAR_LAST.search(text) if len(text) <= _LONGEST else None
        lead[name] += 1 if match or text[0].isdigit() else -1
        if match and match[2] != "." and (order := _proven_order(match)):
            proofs[name].add(order)
    orders = {order for name, found in proofs.items() if lead[name] > 0 for order in found}
    return orders.pop() if len(orders) == 1 else None


def _fields(node: object, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(node, str):
        yield from [(name, node)] if node else ()
    elif isinstance(node, dict):
        for key, value in node.items():
            yield from _fields(value, key)
    elif isinstance(node, Iterable):
        for value in node:
            yield from _fields(value, name)


def _parse(text: str, order: Order) -> datetime:
    if len(text) > _LONGEST:
        raise ValueError(text)
    if re.fullmatch(r"\d+([.,]\d+)?", text):
        return _from_number(text.replace(",", "."))
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        text = _YEAR_LAST.sub(lambda match: _year_first(match, order), _without_chinese(text), 1)
    text = _OFFSET_PREFIX.sub(" ", re.sub(r"\(\D*\)$", "", text))
    # dateutil fills in whatever is missing from its default, so two defaults show a partial date.
    first, second = (
        parser.parse(text, default=datetime(year, month, month), tzinfos=_zone)  # noqa: DTZ001
        for year, month in ((2000, 1), (2004, 3))
    )
    if first != second:
        raise ValueError(text)
    return first


def _from_number(text: str) -> datetime:
    whole = text.partition(".")[0]
    digits = len(whole)
    if digits == 5:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(text) * 86400))
    if digits in (8, 12, 14):
        return datetime.fromisoformat(f"{whole[:8]}T{whole[8:]:0<6}")
    if digits in (9, 10, 13, 16, 19):  # seconds, milliseconds, microseconds, nanoseconds
        return _UNIX_EPOCH + timedelta(seconds=float(text) / 10 ** max(digits - 10, 0))
    raise ValueError(text)


def _proven_order(match: re.Match[str]) -> DateOrder | None:
    first, second = int(match[1]), int(match[3])
    return "dmy" if second <= 12 < first else "mdy" if first <= 12 < second else None


def _year_first(match: re.Match[str], given: Order) -> str:
    first, second, year = int(match[1]), int(match[3]), int(match[4])
    order = given if isinstance(given, str) else _proven_order(match)
    # With dots, the day always comes first.
    is_in_doubt = not order and match[2] != "." and first != second and max(first, second) <= 12
    if is_in_doubt and not (callable(given) and (order := given())):
        raise AmbiguousDateError(
            f"the date {match[0]!r} can be read day first or month first. "
            "Pass --date-order dmy or --date-order mdy"
        )
    if year < 100:
        year += 2000 if year < 70 else 1900
    day, month = (second, first) if order == "mdy" else (first, second)
    return date(year, month, day).isoformat()


def _without_chinese(text: str) -> str:
    text = _CHINESE_DAY.sub(r"\1-\2-\3 ", text.replace("：", ":"))
    text = _CHINESE_CLOCK.sub(lambda m: ":".join(part.zfill(2) for part in m.groups("0")), text)
    return _CHINESE_HALF_DAY.sub(lambda m: f" {m[2]} {'AM' if m[1] == '上午' else 'PM'}", text)


def _zone(name: str | None, offset: int | None) -> tzinfo:
    if name and offset is None:
        if name not in _ZONE_HOURS:
            raise ValueError(name)
        offset = _ZONE_HOURS[name] * 3600
    return tz.tzoffset(name, offset or 0)
