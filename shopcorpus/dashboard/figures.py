"""How the pages write numbers, times, values and long texts."""

from collections.abc import Callable
from datetime import datetime

import msgspec

from shopcorpus.plurals import counted

NONE = "–"


def number(value: float | None) -> str:
    if value is None:
        return NONE
    return f"{value:,.0f}" if abs(value) >= 100 or value == int(value) else f"{value:.3g}"


def signed(value: float) -> str:
    return ("+" if value > 0 else "−" if value < 0 else "") + number(abs(value))


def percent(share: float | None) -> str:
    """A decimal where rounding would make it look like none or all."""
    if share is None:
        return NONE
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def points(difference: float) -> str:
    return signed(round(100 * difference, 1))


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most].rstrip(" .,") + "…"


def moment(time: datetime) -> str:
    return f"{time.day} {time:%b %Y, %H:%M} UTC"


def json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


FILTERS: dict[str, Callable[..., str]] = {
    each.__name__: each for each in (number, signed, percent, points, counted, cut, moment, json)
}
