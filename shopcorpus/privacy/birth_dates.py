"""Dates of birth are replaced part by part, so that one date agrees in all its layouts."""

import re
from collections.abc import Callable

from shopcorpus.privacy.scrambling import Scrambler
from shopcorpus.privacy.spelling import MONTHS, in_digits, month_of
from shopcorpus.privacy.words import CJK, fold

_LETTERS = rf"[^\W\d_{CJK}]+"
_PART = re.compile(
    r"(?P<year_first>(?:19|20)\d\d[01]\d[0-3]\d)|(?P<year_last>\d{4}(?:19|20)\d\d)"
    r"|(?P<number>(?:19|20)\d\d(?!\d)|\d\d?)(?P<ordinal>st|nd|rd|th|er\b)?"
    rf"|(?P<word>{_LETTERS})",
    re.IGNORECASE,
)
ANY_LAYOUT = (
    r"\d{1,4}[-./年]\d\d?[-./月]\d{1,4}|\d{8}(?!\d)"
    rf"|\d\d?(?:st|nd|rd|th|er|\.)?(?: of| de)? {_LETTERS}\.?,?(?: de)? \d{{4}}"
    rf"|{_LETTERS}\.? \d\d?(?:st|nd|rd|th)?,? \d{{4}}"
)
_TIME = re.compile(r"(?=[T ]\d\d:\d\d)")


def stand_in(date: str, language: str, scrambler: Scrambler) -> str:
    """A day under 13 can be taken for a month, so the two get the same numbers."""

    def other(number: int) -> int:
        if 1 <= number <= 12:
            return 1 + scrambler.permute(number - 1, 4, 3, "month")
        if 13 <= number <= 31:
            return 13 + scrambler.permute((number - 13) % 16, 4, 4, "day")
        return number - 1 - scrambler.hash(f"year {number % 100}") % 4 if number else 1

    day, *time = _TIME.split(in_digits(date), 1)
    words = [word for word in re.findall(_LETTERS, day) if len(word) > 3]
    if all(month_of(fold(word)) for word in words) and any(map(str.isdigit, day)):
        return changed(day, other, language) + "".join(time)
    seed = scrambler.hash(date.lower())  # It is spelled out.
    month = MONTHS.get(language, MONTHS["en"])[seed % 12]
    month = month.title() if language in ("en", "de") else month
    return f"{1 + seed // 12 % 28} {month} {1950 + seed // 336 % 55}"


def parts(date: str) -> list[int]:
    """Its day, month and year as numbers, in the order given."""
    found: list[int] = []

    def noted(number: int) -> int:
        found.append(number)
        return number

    changed(_TIME.split(in_digits(date), 1)[0], noted)
    return found


def changed(date: str, other: Callable[[int], int], language: str = "en") -> str:
    """The same layout, with another number for each part."""

    def digits(*pieces: str) -> str:
        return "".join(f"{other(int(piece)):0{len(piece)}}" for piece in pieces)

    def part(match: re.Match[str]) -> str:
        text = match[0]
        if match["year_first"]:
            return digits(text[:4], text[4:6], text[6:])
        if match["year_last"]:
            return digits(text[:2], text[2:4], text[4:])
        if match["word"]:
            return _month(text, other, language)
        new = digits(match["number"])
        return new + ordinal_suffix(int(new)) if (match["ordinal"] or "er") != "er" else new

    return _PART.sub(part, date)


def ordinal_suffix(number: int) -> str:
    return "th" if 10 < number % 100 < 14 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")


def _month(word: str, other: Callable[[int], int], language: str) -> str:
    folded = fold(word)
    if not (number := month_of(folded)):
        return word
    ordered = sorted(MONTHS, key=lambda candidate: candidate != language)
    months = next(
        MONTHS[name] for name in ordered if fold(MONTHS[name][number - 1]).startswith(folded)
    )
    new = months[(other(number) - 1) % 12]
    new = new if fold(months[number - 1]) == folded else new[:3]
    return new if word.islower() else new.upper() if word.isupper() else new.title()
