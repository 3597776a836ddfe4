"""Details with a form of their own: e-mail and IP addresses, IBANs, cards, ids and phones.

Every repetition is bounded or starts only at the edge of a run, so scans take linear time.
"""

import ipaddress
import re
from collections.abc import Iterator

from shopcorpus.ingest.privacy.lexicon import HAN
from shopcorpus.ingest.privacy.text import KEEP, LABELS, Find, label_before

_LETTER = rf"[^\W_{HAN}]"
_HOST = rf"(?:{_LETTER}{{1,63}}+|-){{1,63}}+"
_AT_DOMAIN = re.compile(
    rf"(?:@|＠|%40| @ ){_HOST}(?:\.{_HOST}){{0,5}}\.[A-Za-z]{{2,24}}"
    r"|@(?:gmail|hotmail|yahoo|outlook|icloud|e?mail|qq)(?:[, ]?com)?\b"
)
_LOCAL_BACKWARDS = re.compile(rf"(?:(?:[.+%-]++|(?<=\w)')?[^\W{HAN}]++)+")
_SPELLED_EMAIL = re.compile(
    r"(?<![\w.+-])[\w.+-]{1,64} ?[(\[ ]at[)\] ] ?[\w-]{1,63}"
    r"(?: ?[(\[ ]dot[)\] ] ?[a-z]{2,10}){1,3}\b",
    re.IGNORECASE | re.ASCII,
)
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg")
_IPV6 = re.compile(r"(?<![\w:])(?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{1,4}(?![\w:])", re.I | re.ASCII)

_CODE = re.compile(
    r"""(?<![A-Za-z0-9_#-])(?:
      (?P<iban>[A-Za-z]{2}\d\d(?:[A-Za-z0-9]{11,30}|(?:[ ][A-Za-z0-9]{4}){2,7}(?:[ ]\w{1,3})?))
    | (?P<national_id>[A-CEGHJ-PR-TW-Z]{2}[ ]?\d\d[ ]?\d\d[ ]?\d\d[ ]?[A-D])
    | (?P<postal_code>[A-Za-z]{1,2}\d[A-Za-z\d]?[ ]?\d[ABD-HJLNP-UW-Zabd-hjlnp-uw-z]{2}
        |[A-Za-z]\d[A-Za-z][ ]?\d[A-Za-z]\d)
    | (?P<document>[A-Za-z]{1,5}-?\d[\dA-Z-]{4,18})
    )(?![A-Za-z0-9_])""",
    re.VERBOSE | re.ASCII,
)

_NORTH_AMERICAN = r"(?:\(\d{3}\)[ .-]{0,2}\d{3}[ .-]{0,3}|\d{3}\)?[ .-]{1,3}\d{3}[ .-]{1,3})\d{4}"
_NUMBER = re.compile(
    rf"""(?=[\d(+])(?<![A-Za-z\d_$€£¥￥])(?<!\d[.,/-])(?<![A-Za-z]{{2}}-)(?:
      (?P<chinese_id>[1-8]\d{{5}}(?:19|20)\d\d[01]\d[0-3]\d{{4}}[\dXx])
    | (?P<card>\d{{4}}(?:(?:[ -]\d{{4}}){{3}}(?:[ -]\d{{3}})?|[ -]\d{{6}}[ -]\d{{4,5}})
        (?![ -]\d{{4}}))
    | (?P<national_id>\d{{3}}-\d\d-\d{{4}}|\d{{3}}\.\d{{3}}\.\d{{3}}-\d\d)
    | (?P<ip>(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\.){{3}}(?:25[0-5]|2[0-4]\d|1?\d?\d)(?!\.\d))
    | (?P<date>(?:19|20)\d\d[-./]\d\d?[-./]\d\d?|\d\d?[-./]\d\d?[-./](?:19|20)\d\d
        |(?:19|20)\d\d-(?:19|20)\d\d|\d{{1,7}}[.,]\d\d(?![.,]\d))
    | (?P<phone>(?:\(?\+\d(?:[ .()-]{{0,3}}\d){{6,14}}|(?:(?:00)?1[ .-])?{_NORTH_AMERICAN})
        (?:[ ]?(?:x|ext\.?[ ]?)\d{{1,5}})?)
    | (?P<zip>\d{{5}}(?:-\d{{4}}|(?=[ ]+{_NORTH_AMERICAN})))
    | (?P<grouped>(?:\(\d{{1,5}}\)[ ]?\d{{2,8}}|\d{{1,6}}[ ./-]\d{{2,8}}|\d(?=[ ]\d))
        (?:[ .-]\d{{2,6}}){{0,5}})
    | (?P<bare>\d{{3,19}}(?:x\d{{3,5}})?)
    )(?![A-Za-z\d_%])""",
    re.VERBOSE,
)
_NUMBER_START = re.compile(r"[\d(+]")
_NOT_DIGIT = re.compile(r"\D")
_ISSUED = re.compile(r"(?:4\d|5[1-5]|2[2-7]|35|6[0245])\d{14}|3[47]\d{13}|3[068]\d{12}|62\d{17}")
_CHINESE_MOBILE = re.compile(r"(?:86)?1[3-9]\d{9}")
_LOCAL_PHONE = re.compile(r"[2-9]\d\d[ -]\d\d(?!00)\d\d")
_PAIRS = re.compile(r"\d\d(?: \d\d)+")
_CURRENCY = re.compile(r" ?(?:[€£$元]|(?:usd|eur|gbp|kr|dollars|euros|points)\b)", re.IGNORECASE)
_STAND_IN_EMAIL = re.compile(r"\d{10}@example\.(?:com|net|org)$")

_PHONE, _ORDER, _POSTAL = LABELS["phone"], LABELS["order"], LABELS["postal_code"]


def emails(text: str) -> Iterator[Find]:
    # Searching for the `@` and then backwards is much quicker than trying every word.
    for match in _AT_DOMAIN.finditer(text):
        at = match.start()
        local = _LOCAL_BACKWARDS.match(text[max(0, at - 64) : at][::-1])
        if local and not match[0].lower().endswith(_IMAGE_SUFFIXES):
            yield at - local.end(), match.end(), "email"


def spelled_emails(text: str) -> Iterator[Find]:
    return ((*match.span(), "email") for match in _SPELLED_EMAIL.finditer(text))


def ipv6_addresses(text: str) -> Iterator[Find]:
    for match in _IPV6.finditer(text):
        try:
            ipaddress.IPv6Address(match[0])
        except ValueError:
            continue
        if len(match[0]) > 6:
            yield *match.span(), "ip"


def codes(text: str, expected: int = 0) -> Iterator[Find]:
    """Details that mix letters and digits. `expected` holds the labels that are in the air."""
    for match in _CODE.finditer(text):
        kind, (start, end) = match.lastgroup or "", match.span()
        label = label_before(text, start)
        if kind == "iban":
            # A spaced IBAN may have swallowed the short words after it.
            while end > start + 14 and iban_remainder(text[start:end]) != 1:
                end = text.rfind(" ", start, end)
            if end > start + 14:
                yield start, end, kind
            elif "iban" in text[max(0, start - 20) : start].lower():
                yield *match.span(), kind
        elif kind == "document":
            if label == "national_id":
                yield start, end, label
        elif label != "order" and (
            expected & (_POSTAL | LABELS["address"]) or (match[0].isupper() and " " in match[0])
            if kind == "postal_code"
            else True
        ):
            yield start, end, kind


_SENTENCE_END = re.compile(r"(?<![Nn][or])[.?!。？！] *$")


def numbers(text: str, asked: int = 0, labelled: bool = True) -> Iterator[Find]:
    """Numbers that are details, by their form, the label before them or what was asked for.

    A long number that nothing explains has the kind `number`.
    """
    # `_NUMBER` is slow to rule out each letter, so it starts where a number first can.
    first = _NUMBER_START.search(text)
    for match in _NUMBER.finditer(text, first.start()) if first else ():
        form, start = match.lastgroup or "", match.start()
        if form == "date":
            continue
        label = label_before(text, start) if labelled else ""
        if not label and text[start - 1 : start] == "#":
            label = "order"
        # A word of the sentence before is too weak a reason to keep what could be a card.
        ended = label == "order" and _SENTENCE_END.search(text, max(0, start - 3), start)
        if ended and _is_card(_NOT_DIGIT.sub("", match[0])):
            label = ""
        if form in ("bare", "grouped", "zip"):
            kind = "" if _CURRENCY.match(text, match.end()) else _guess(match[0], label, asked)
        else:
            kind = _confirm(form, match[0], label, text[max(0, start - 16) : start].lower())
        if kind:
            yield start, match.end(), kind


def _confirm(form: str, value: str, label: str, before: str) -> str:
    if form == "chinese_id":
        checked = chinese_id_check(value) == value[-1].upper()
        return "national_id" if label == "national_id" or (checked and label != "order") else ""
    if form == "ip":
        return "" if "version" in before or "firmware" in before else form
    if label == "order" and value[0] not in "+(" and label_before(before, len(before)) == label:
        return KEEP
    return "national_id" if label == "national_id" and form == "phone" else form


def _guess(value: str, label: str, asked: int) -> str:
    digits = value if value.isdigit() else _NOT_DIGIT.sub("", value)
    size = len(digits)
    if label == "order":
        return KEEP if size > 4 else ""
    if size >= 12 and (label == "card" or asked & LABELS["card"] or _is_card(digits)):
        return "card" if size <= 19 else ""
    if label == "secret" and size <= 8:
        return label
    if size >= 6 and (label == "national_id" or (not label and asked == LABELS["national_id"])):
        return "national_id"
    if label == "postal_code" and (size <= 7 or value[5:6] == "-"):
        return label
    if size == 5 or (size == 9 and value[5] == "-") or (size == 6 and asked & _POSTAL):
        wanted = asked & _POSTAL or (asked & LABELS["address"] and not asked & _ORDER)
        return "postal_code" if wanted and value[:5].isdigit() else ""
    if not 7 <= size <= 15:
        return ""
    return "phone" if label == "phone" or _is_phone(value, digits, asked) else "number"


def _is_phone(value: str, digits: str, asked: int) -> bool:
    if asked & _PHONE and not (asked & _ORDER and value == digits):
        return True
    if _CHINESE_MOBILE.fullmatch(digits):
        return not asked & _ORDER
    if value == digits or asked & _ORDER:
        return False
    if _LOCAL_PHONE.fullmatch(value):
        return True
    if value[0] in "0(":
        return len(digits) >= 8
    # Pairs with spaces between them are more often sizes.
    return len(value) - len(digits) >= 2 and 8 <= len(digits) <= 12 and not _PAIRS.fullmatch(value)


def _is_card(digits: str) -> bool:
    return bool(_ISSUED.fullmatch(digits)) and luhn_digit(digits[:-1]) == digits[-1]


def luhn_digit(digits: str) -> str:
    """The check digit that follows `digits` on a card."""
    doubled = sum(sum(divmod(2 * int(digit), 10)) for digit in digits[::-2])
    return str(-(doubled + sum(map(int, digits[-2::-2]))) % 10)


def iban_remainder(iban: str) -> int:
    """1 for a valid IBAN."""
    compact = "".join(filter(str.isalnum, iban))
    return int("".join(str(int(char, 36)) for char in compact[4:] + compact[:4])) % 97


def chinese_id_check(digits: str) -> str:
    """The last character of a resident identity number (ISO 7064, MOD 11-2)."""
    total = sum(int(digit) << (17 - place) for place, digit in enumerate(digits[:17]))
    return "10X98765432"[total % 11]
