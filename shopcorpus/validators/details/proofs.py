"""Values that prove what they are: by a checksum, a numbering plan or their syntax."""

import ipaddress
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

import phonenumbers
from phonenumbers import PhoneNumber, PhoneNumberFormat, PhoneNumberType, format_number, number_type
from stdnum import iban, luhn, numdb
from stdnum.br import cpf
from stdnum.cn import ric
from stdnum.es import dni, nie
from stdnum.fr import nir
from stdnum.mx import curp
from stdnum.us import ssn

from shopcorpus.validators.details.decoding import squeezed

Found = Iterator[tuple[str, str]]
"""Each value, and its kind."""

_AT = r"at|arroba|arobase|chez|ät|klammeraffe|アット(?:マーク)?|あっと|艾特"
_DOT = r"dot|punkt|punto|point|ponto|ドット|どっと|点"
_SPELLED_DOT = re.compile(rf"(?i) ?[(\[] ?(?:{_DOT}|\.) ?[)\]] ?| (?:{_DOT}) |ドット|どっと")
_BRACKETED_AT = re.compile(
    rf"(?i) ?[(\[] ?(?:{_AT}|@) ?[)\]] ?| arroba | arobase | ?アットマーク ?"
)
_SPOKEN = re.compile(
    rf"(?i)(?<=\w) (?:{_AT}) ([a-z\d-]{{2,30}}(?: (?:{_DOT}) [a-z]{{2,12}})?"
    rf" (?:{_DOT}) (?:com|net|org|edu|uk|de|at|ch|es|mx|fr|be|ca|br|pt|cn|jp))\b"
)
_MAY_BE_SPELLED = re.compile(rf"(?i)[(\[ ](?:{_DOT}|arroba|arobase)[)\] ]|[(\[] ?(?:{_AT}|@)|ット")
_MAILBOX = re.compile(r"(?a)(?<![\w.+-])[\w.+-]{1,64}+(?:@| @ )(?:[a-zA-Z\d-]+\.)+([a-zA-Z]{2,})")
_FILE_TYPES = frozenset({"png", "jpg", "jpeg", "gif", "webp", "svg", "avif"})
_NOBODYS_MAILBOX = re.compile(r"(?i)@example\.(?:com|net|org)$")

_LINK_SECRET = re.compile(
    r"(?ai)[?&#;](?:\w*(?:token|secret|passw(?:or)?d|pwd|api_?key)|auth|otp|magic|session_?id)="
    r"([\w.~+-]{6,})|/(?:reset|reset[_-]password|password[_-]reset|magic|invite)/"
    r"((?=[a-z_-]*\d)[\w-]{10,})"
)
_IBAN_START = re.compile(r"(?a)(?<![A-Za-z\d])([A-Za-z]{2})[ -]?\d ?\d(?=(?:[ .\n-]{0,2}\w){11})")
_IP = re.compile(
    r"(?ai)(?<![\w.:])(?:\d{1,3}(?:\.\d{1,3}){3}|[\da-f]{4}:[\da-f:]{7,34})(?!\w|\.\d)"
)
_VERSION = re.compile(
    r"(?i)(?:versi|firmware|build|update|firefox|chrome|safari|版本|バージョン|\bv\b)\D{0,15}$"
)

_CARD = re.compile(r"(?:4\d|5[1-5]|2[2-7]|35|6[025])\d{14}|3[47]\d{13}|62\d{17}")
_EXPIRY = re.compile(r"(?<=\d{4}) [01]\d/\d\d.*")
_IDS = (
    (re.compile(r"\d{17}[\dx]"), ric),
    (re.compile(r"[12]\d{14}"), nir),
    (re.compile(r"\d{8}[a-z]"), dni),
    (re.compile(r"[xyz]\d{7}[a-z]"), nie),
    (re.compile(r"[a-z]{4}\d{6}[a-z]{6}\w\d"), curp),
)
_IDS_IF_SO_WRITTEN = (
    (re.compile(r"\d{3}\.\d{3}\.\d{3}-\d\d"), cpf),
    (re.compile(r"\d{3}-\d\d-\d{4}"), ssn),
)
"""Their checks are so weak that an order's number would often pass."""
_REGIONS = ("US", "GB", "DE", "ES", "MX", "FR", "BR", "PT", "CN", "JP")
_TRUNK_REGIONS = ("GB", "DE", "FR", "JP")
_CHINESE = re.compile("[一-鿿]")


def mailboxes(text: str) -> Found:
    if _MAY_BE_SPELLED.search(text):
        text = _SPELLED_DOT.sub(".", _BRACKETED_AT.sub("@", _SPOKEN.sub(r"@\1", text)))
    for match in _MAILBOX.finditer(text) if "@" in text else ():
        if match[1].lower() not in _FILE_TYPES and not _NOBODYS_MAILBOX.search(match[0]):
            yield match[0], "email"


def link_secrets(text: str) -> Found:
    for match in _LINK_SECRET.finditer(text) if "/" in text else ():
        yield match[1] or match[2], "secret"


def ibans(text: str) -> Found:
    """A mistyped one still points to its owner, and is known by its length and its fours."""
    for match in _IBAN_START.finditer(text):
        if length := _iban_length(match[1].upper()):
            rest = text[match.start() : match.start() + 3 * length]
            number = squeezed(rest)[:length]
            in_fours = re.split(r"[ .-]", rest.lower())[: length // 4] == re.findall("....", number)
            mistyped = in_fours and number[8:].isdigit() and len(number) == length
            if number.isascii() and (mistyped or iban.is_valid(number, check_country=False)):
                yield number, "iban"


@cache
def _iban_length(country: str) -> int:
    layout = numdb.get("iban").info(country)[0][1].get("bban")
    return 4 + sum(map(int, re.findall(r"\d+", layout))) if layout else 0


def ip_addresses(text: str) -> Found:
    for match in _IP.finditer(text):
        with suppress(ValueError):
            public = ipaddress.ip_address(match[0]).is_global
            if public and not _VERSION.search(text, max(0, match.start() - 30), match.start()):
                yield match[0], "ip"


def is_issued(value: str) -> bool:
    """Whether it starts as a payment card's number does, and is as long."""
    return bool(_CARD.fullmatch(squeezed(value)))


def checked_kind(value: str) -> str:
    """What its checksum says that a number is, whatever its spacing; or nothing."""
    plain = squeezed(_EXPIRY.sub("", value))
    if len(plain) < 9:
        return ""
    if is_issued(plain) and luhn.is_valid(plain):
        return "card"
    for text, schemes in ((plain, _IDS), (value, _IDS_IF_SO_WRITTEN)):
        if any(form.fullmatch(text) and scheme.is_valid(text) for form, scheme in schemes):
            return "national_id"
    return ""


def is_phone(value: str, text: str) -> bool:
    """Whether a numbering plan has it. Many an order's number is in one, so more is needed."""
    groups = re.findall(r"\d+", value)
    size = sum(map(len, groups))
    if not 9 <= size <= 15 or re.search("[A-Za-z]", value):
        return False
    if value.lstrip("(").startswith("+"):
        return any(_numbers(value, ["US"]))
    if len(groups) > 2 or (len(groups) == 2 and value[0] in "0("):
        usual = (format_number(n, PhoneNumberFormat.NATIONAL) for n in _numbers(value, _REGIONS))
        if any(re.findall(r"\d+", written) == groups for written in usual):
            return True
    if size < 11 and len(groups) == 1:
        return False
    chinese = value[0] == "1" and _CHINESE.search(text)
    regions = ("CN",) if chinese else _TRUNK_REGIONS if re.match("0[1-9]", value) else ()
    return any(number_type(n) == PhoneNumberType.MOBILE for n in _numbers(value, regions))


def _numbers(value: str, regions: Sequence[str]) -> Iterator[PhoneNumber]:
    for region in regions:
        with suppress(phonenumbers.NumberParseException):
            if phonenumbers.is_valid_number(number := phonenumbers.parse(value, region)):
                yield number
