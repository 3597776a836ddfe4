"""Details as people dictate or encode them, turned into what a program takes."""

import html
import re
import unicodedata
from urllib.parse import unquote

from shopcorpus.privacy.words import WORDS, any_of, fold

MONTHS = {
    language: [
        entry.lstrip("0123456789")
        for entry in sorted(entries, key=lambda e: int(re.sub(r"\D", "", e)))
    ]
    for language, entries in WORDS["months"].items()
}
_MONTH_OF = {
    fold(name)[:size]: number
    for size in (3, 4, None)
    for months in MONTHS.values()
    for number, name in enumerate(months, 1)
}
_DIGIT_OF = {word: digit for digit, words in WORDS["digits"].items() for word in words}
_NUMERALS = str.maketrans("零〇一幺二两三四五六七八九", "0011223456789")
_TENS = re.compile(r"(\d?)十(\d?)")
_WORD = re.compile(r"[^\W\d_]+")
_MARK_OF = {word: mark for mark, words in WORDS["spelled"].items() for word in words}
_SPELLED = re.compile(
    rf" ?[(\[<（【]? ?(?<![a-z])({any_of(frozenset(_MARK_OF))})(?![a-z]) ?[)\]>）】]? ?"
)


def month_of(folded: str) -> int:
    """The number of a month's name or its abbreviation; 0 for any other word."""
    return _MONTH_OF.get(folded, 0)


def in_digits(text: str) -> str:
    """With `four`, `vier`, `四` and `４` as `4`."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_NUMERALS)
        text = re.sub(r"(?<=\d)[ー−‐](?=\d)", "-", text)
        text = _TENS.sub(lambda match: f"{match[1] or 1}{match[2] or 0}", text)
    return _WORD.sub(lambda match: _DIGIT_OF.get(fold(match[0]), match[0]), text)


def plain_email(email: str) -> str:
    """However it was spelled out or encoded."""
    email = email.strip()
    if "@" not in email or "%2" in email:
        email = html.unescape(unquote(unquote(email))).replace("\\u0040", "@").replace("=40", "@")
    email = email.replace("＠", "@")
    if "@" not in email or " " in email:
        email = _SPELLED.sub(
            lambda match: _MARK_OF[match[1]], unicodedata.normalize("NFKC", email).lower()
        )
    return email.replace(" ", "")
