"""Details that their form gives away: e-mail and IP addresses, IBANs, cards, ids and phones.

Every repetition is bounded or starts only at the edge of a run, so scans take linear time.
"""

import ipaddress
import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

from stdnum import iban, luhn

from shopcorpus.privacy.text import Find
from shopcorpus.privacy.words import CJK, WORDS, any_of

_LETTER = rf"[^\W_{CJK}]"
_HOST = rf"(?:{_LETTER}{{1,63}}+|-){{1,63}}+"
_AT = r"@|＠|%(?:25)?40|&#0*64;|&#x0*40;|&commat;|\\u0040|=40(?=[a-z])| @ "
_DOT = r"(?:[.．]|%2[Ee]|&#0*46;)"
_AT_DOMAIN = re.compile(
    rf"(?:{_AT}){_HOST}(?:{_DOT}{_HOST}){{0,5}}{_DOT}[A-Za-zａ-ｚ]{{2,24}}"
    r"|@(?:gmail|hotmail|yahoo|outlook|icloud|e?mail|qq)(?:[, ]?com)?\b"
)
_LOCAL_BACKWARDS = re.compile(rf"(?:(?:[.．+%-]++|;64#&|(?<=\w)')?[^\W{CJK}]++)+")
_AT_WORD, _DOT_WORD = (any_of(WORDS["spelled"][mark]) for mark in "@.")
_SPELLED_EMAIL = re.compile(
    rf"(?<![\w.+-])[\w.+-]{{1,64}}+ ?(?:[(\[]{_AT_WORD}[)\]]) ?[\w-]{{1,63}}+"
    rf"(?:(?:\.| ?[(\[ ]{_DOT_WORD}[)\] ] ?)[a-z]{{2,10}}){{1,3}}\b",
    re.IGNORECASE | re.ASCII,
)
_LOGIN_IN_LINK = re.compile(r"://[^\s/]+:\Z")
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg")
_IP = re.compile(
    r"(?<![\w:.])(?:(?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{1,4}(?![\w:])|\d{1,3}(?:\.\d{1,3}){3}(?!\.?\w))",
    re.IGNORECASE | re.ASCII,
)
_IBAN = re.compile(
    r"(?<![A-Za-z0-9])[A-Za-z]{2}(?:[\s.-]{0,3}\d){2}(?:[\s._/-]{0,3}[A-Za-z0-9]){11,30}", re.ASCII
)
_GROUP_END = re.compile(r"[A-Za-z0-9](?![A-Za-z0-9])")
_NUMBER = re.compile(
    r"(?<![A-Za-z\d_#$€£¥￥])(?<![A-Za-z\d][.,/-])"
    r"(?:\(?\+|\(|[A-Z]{1,4} ?)?\d(?:[ ().-]{0,2}\d){5,18}+"
    r"(?:[ -]?[A-Z][A-Z\d]{0,7}|x)?(?![A-Za-z\d_%])"
)
_SIX_DIGITS = re.compile(r"\d(?:[ ().-]{0,2}\d){5}")
_NOT_DIGIT = re.compile(r"\D")
_ISSUED = re.compile(r"(?:4\d|5[1-5]|2[2-7]|35|6[0245])\d{14}|3[47]\d{13}|3[068]\d{12}|62\d{17}")

# Layouts that are not met by chance, each with the stdnum module that checks it.
_NATIONAL_IDS = {
    r"\d{3}-\d\d-\d{4}": "us.ssn",
    r"\d{3}\.\d{3}\.\d{3}-\d\d": "br.cpf",
    r"\d{8}[ -]?[A-Z]": "es.dni",
    r"[XYZ] ?\d{7}[ -]?[A-Z]": "es.nie",
    r"[A-Z]{4}\d{6}[A-Z]{6}[A-Z\d]\d": "mx.curp",
    r"[12](?: ?\d){14}": "fr.nir",
    r"\d{17}[\dXx]": "cn.ric",
    r"\d\d?\.\d{3}\.\d{3}-[\dK]": "cl.rut",
    r"756(?:\.?\d){10}": "ch.ssn",
}
_REGIONS = {
    "en": ("US", "GB", "AU", "IE"),
    "de": ("DE", "AT", "CH"),
    "es": ("ES", "MX"),
    "fr": ("FR", "BE", "CA"),
    "pt": ("BR", "PT"),
    "zh": ("CN", "TW"),
    "ja": ("JP",),
}


def emails(text: str) -> Iterator[Find]:
    # Searching for the `@` and then backwards is much quicker than trying every word.
    for match in _AT_DOMAIN.finditer(text):
        at = match.start()
        local = _LOCAL_BACKWARDS.match(text[max(0, at - 64) : at][::-1])
        if not local or match[0].lower().endswith(_IMAGE_SUFFIXES):
            continue
        if not _LOGIN_IN_LINK.search(text, max(0, at - 140), at - local.end()):
            yield at - local.end(), match.end(), "email"


def spelled_emails(text: str) -> Iterator[Find]:
    return ((*match.span(), "email") for match in _SPELLED_EMAIL.finditer(text))


def ip_addresses(text: str) -> Iterator[Find]:
    for match in _IP.finditer(text):
        try:
            ipaddress.ip_address(match[0])
        except ValueError:
            continue
        before = text[max(0, match.start() - 16) : match.start()].lower()
        if len(match[0]) > 6 and not ("versi" in before or "firmware" in before):
            yield *match.span(), "ip"


def ibans(text: str) -> Iterator[Find]:
    position = 0
    while match := _IBAN.search(text, position):
        position = match.start() + 2
        # A spaced one may have swallowed the words after it.
        for group in reversed(list(_GROUP_END.finditer(text, position + 12, match.end() + 1))):
            if is_iban(text[match.start() : group.end()]):
                yield match.start(), (position := group.end()), "iban"
                break


def is_iban(value: str) -> bool:
    compact = "".join(filter(str.isalnum, value))
    return sum(map(str.isdigit, compact)) > 8 and iban.is_valid(compact, check_country=False)


def numbers(text: str) -> list[tuple[int, int]]:
    """Every long number, with the groups and letters that belong to it."""
    # `_NUMBER` is slow to rule out each letter, so it starts where a number first can.
    first = _SIX_DIGITS.search(text)
    matches = _NUMBER.finditer(text, max(0, first.start() - 5)) if first else ()
    return [match.span() for match in matches]


def kind_of_number(value: str, language: str) -> str:
    """The kind of detail that a number's form and check digits show, if any."""
    digits = value if value.isdigit() else _NOT_DIGIT.sub("", value)
    if (
        _ISSUED.fullmatch(digits)
        and value[-1].isdigit()
        and value[0].isdigit()
        and luhn.is_valid(digits)
    ):
        return "card"
    if (layout := _layouts().fullmatch(value)) and _stdnum(layout.lastindex or 1).is_valid(value):
        return "national_id"
    # Bare digits are more often an order's, and pairs with spaces between them are often sizes.
    is_dialled = value[0] in "+(0" or (value != digits and len(digits) > 9) or language == "zh"
    return "phone" if is_dialled and is_phone(value, language) else ""


def could_be_card(value: str) -> bool:
    """Of any issuer. One number in ten passes, so it takes talk of a card as well."""
    digits = value.replace(" ", "").replace("-", "")
    return digits.isdigit() and 12 <= len(digits) <= 19 and luhn.is_valid(digits)


def is_phone(value: str, language: str) -> bool:
    import phonenumbers

    is_international = "+" in value[:2]
    for region in ("US",) if is_international else _REGIONS.get(language, ()):
        try:
            number = phonenumbers.parse(value, region)
        except phonenumbers.NumberParseException:
            continue
        if is_international and phonenumbers.is_possible_number(number):
            return True
        if phonenumbers.is_valid_number(number):
            # Almost any digits are some German land line.
            mobile = phonenumbers.number_type(number) == phonenumbers.PhoneNumberType.MOBILE
            if mobile or not value.isdigit():
                return True
    return False


@cache
def _layouts() -> re.Pattern[str]:
    return re.compile("|".join(f"({layout})" for layout in _NATIONAL_IDS))


@cache
def _stdnum(number: int) -> Any:
    return import_module(f"stdnum.{list(_NATIONAL_IDS.values())[number - 1]}")
