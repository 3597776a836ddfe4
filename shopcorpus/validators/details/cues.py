"""Values that the dialogue itself explains: they were announced, or asked for."""

import re
import tomllib
from functools import lru_cache
from pathlib import Path

from shopcorpus.validators.details.proofs import Found, checked_kind, is_issued, is_phone

STAND_IN = "█"
"""What is in a stand-in's place in the texts that are given here."""

_DATA = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_CUE = re.compile(
    "(?x)(?<![a-zà-ÿ])(?:{})(?![a-zà-ÿ])|{}".format(
        *(
            "|".join(f"(?P<{kind}__{script}>{cues})" for kind, cues in _DATA[script].items())
            for script in ("words", "characters")
        )
    )
)
_REQUEST, _UNIT, _BIRTHS, _BORN, _FULL_NAME, _NO_NAME = (
    re.compile(_DATA[name], re.VERBOSE)
    for name in ("request", "unit", "births", "born", "full_name", "no_name")
)
_LINK = rf"(?:{_DATA['link']})"
_GAP = re.compile(rf"(?x)\W*|[^\d{STAND_IN}.!?。;,\n]{{0,24}}{_LINK}\W*")
"""What may part a cue from its value."""
_GAPS = {
    # Any part of a sentence, since a reference that is taken for a detail costs a sound example.
    "reference": re.compile(r"(?:[^.!?。]|\.\S|(?<=n[or])\.)*"),
    # Phones are also for sale: `phone case: 6942297802`.
    "phone": re.compile(rf"(?x)(?:\W*?{_LINK}){{0,3}}\W*"),
}
_CAPITALISED = "[A-ZÀ-Ý][a-zà-ÿ]{2,}"
_INTRODUCED = re.compile(rf"(?x)(?i:{_DATA['introduction']})\ ({_CAPITALISED})")
_BARE_NAME = re.compile(rf"\s*({_CAPITALISED}(?:[ -]{_CAPITALISED}){{1,3}})\W*")

_TOKEN = r"[A-Za-z\d](?:[\w!@#$%&*+./-]*[A-Za-z\d])?"
_VALUE = re.compile(
    rf"(?a)(?<![\w$€£¥])(?<!\d[.,])(?:(?!\d+\.\d\d )"
    rf"\(?\+?\d+(?:(?:[./-]|\)? ?-? ?\(?)(?<!\d)\d+){{1,24}}+[A-Za-z]?(?![\w@])"
    rf"|\+?(?=[A-Za-z_!@#$%&*.-]{{0,30}}\d){_TOKEN})"
)
_ODD_WORD = re.compile(
    r"""(?<=[a-zé] |.[是は])["“«「]\w{4,30}["”»」]|(?<=[ :])[A-Za-z]{2,30}+[!#$%&*][A-Za-z]{2,30}"""
)
_IS = re.compile(r"(?:[:是は]|\b(?:is|was|ist|lautet|es|est|é))\s*$")
_DATE = re.compile(
    rf"""(?ix)(?<![^\W_一-鿿ぁ-ヿ])(?:
      \d\d?\ ?[./-]\ ?\d\d?\ ?[./-]\ ?\d{{2,4}}(?!\d)
    | \d{{4}}\ ?[./年-]\ ?\d\d?\ ?[./月-]\ ?\d\d?(?!\d)
    | (?:19|20)\d\d[01]\d[0-3]\d\b
    | \d\d?(?:st|nd|rd|th|er|\.)?[\ -](?:of\ |de\ )?{_DATA["months"]}\b
      (?:[\ ,-]{{1,2}}(?:de\ )?\d{{4}})?
    | {_DATA["months"]}\ \d\d?(?:st|nd|rd|th)?\b(?:,?\ \d{{4}})?)"""
)
_DIGITS = {
    "bank_account": range(6, 35),
    "national_id": range(6, 19),
    "phone": range(7, 16),
    "postal_code": range(4, 10),
}
_NOBODYS_PHONE = re.compile(r"555\D?01\d\d$")
_YEAR = re.compile(r"\b(?:19|20)\d\d")
_LONG_AGO = re.compile(r"(?<!\d)19\d\d")
_PRICE = re.compile(r"\d+\.\d\d?")
_ANY_DIGIT = str.maketrans("123456789", "0" * 9)
_REACH, _SHORT_ANSWER = 60, 24


def details(text: str, question: str) -> Found:
    """`question` is what the other side said last, if this text answers it."""
    for match in _VALUE.finditer(text):
        value = match[0]
        if len(value) > 2 and not _PRICE.fullmatch(value) and (kind := _kind(match, question)):
            yield value, kind


def birth_dates(text: str, question: str) -> Found:
    dates = list(_DATE.finditer(text)) if _BIRTHS.search(f"{question} {text}".lower()) else []
    for match in dates:
        said = _BORN.match(text, match.end()) or _explanation(match, question) == "birth_date"
        if said or _LONG_AGO.search(match[0]):
            yield match[0], "birth_date"


def passwords(text: str) -> Found:
    """Those with no digit, in quotes or with a sign. A plain word is too often `wrong`."""
    for match in _ODD_WORD.finditer(text):
        linked = _IS.search(text, max(0, match.start() - 10), match.start())
        if linked and _explanation(match, "") == "secret":
            yield match[0], "secret"


def names(text: str, question: str) -> Found:
    bare = _BARE_NAME.fullmatch(text)
    if bare and _FULL_NAME.search(question.lower()) and not _NO_NAME.search(text.lower()):
        yield bare[1], "name"
    yield from ((match[1], "name") for match in _INTRODUCED.finditer(text))


def _kind(match: re.Match[str], question: str) -> str:
    value, after = match[0], match.string[match.end() : match.end() + 16]
    if _UNIT.match(after.lstrip(" ").lower()) or _NOBODYS_PHONE.search(value):
        return ""
    cue, checked = _explanation(match, question), checked_kind(value)
    if cue == "reference" and not re.match(r"\+|\(\d+\)", value):
        # One such number in ten passes a checksum by chance, but is not then grouped like a card.
        return checked if checked == "card" and re.match(r"\d{4} \d{4} ", value) else ""
    if checked:
        return checked
    if (cue == "secret" and _may_be_secret(value)) or (cue == "card" and is_issued(value)):
        return cue
    if _DATE.match(value) and _YEAR.search(value):
        return ""
    if sum(map(str.isdigit, value)) in _DIGITS.get(cue, ()):
        return cue
    return "phone" if is_phone(value, match.string) else ""


def _may_be_secret(value: str) -> bool:
    """Not a date, a range such as `8-20`, or a word such as `6-digit` or `2FA`."""
    other = r"(?i)\d\d?-\d\d?|\d\d?-?[^\W\d]+"
    return not (_DATE.fullmatch(value) or re.fullmatch(other, value))


def _explanation(match: re.Match[str], question: str) -> str:
    """The kind that the words before a value give it, or else the question that it answers."""
    text, start = match.string, match.start()
    before = text[max(0, start - _REACH) : start].lower().translate(_ANY_DIGIT)
    if stated := _stated(before):
        kinds = {stated}
    else:
        kinds = set(_kinds(_requests(question)))
        if "reference" in kinds:
            return "reference"
        if len(text) - len(match[0]) > _SHORT_ANSWER or STAND_IN in text or _kinds(before):
            return ""
    if "account" in kinds and {"bank", "bank_account"} & (_kinds(question) | _kinds(before)):
        return "bank_account"
    kinds -= {"bank"}
    return kinds.pop() if len(kinds) == 1 else ""


@lru_cache(4096)
def _stated(before: str) -> str:
    """The kind of the last cue, if it leads up to the end. A tool's results repeat their words."""
    cues = list(_CUE.finditer(before))
    # In `the password for my account is`, the account is not what is given.
    others = [cue for cue in cues if _kind_of(cue) not in ("account", "bank")]
    for cue in others[-1:] + cues[-1:]:
        if _GAPS.get(kind := _kind_of(cue), _GAP).fullmatch(before, cue.end()):
            return kind
    return "reference" if before.endswith("#") else ""


@lru_cache(256)
def _requests(question: str) -> str:
    """Its sentences that ask for something. `The order has left. Anything else?` asks for none."""
    sentences = re.split(r"(?<=[.!?]) (?=\w)|(?<=[。!])|\n(?!\W|\d)", question.lower())
    return " ".join(filter(_REQUEST.search, sentences))


@lru_cache(256)
def _kinds(text: str) -> frozenset[str]:
    return frozenset(map(_kind_of, _CUE.finditer(text.lower())))


def _kind_of(cue: re.Match[str]) -> str:
    return str(cue.lastgroup).partition("__")[0]
