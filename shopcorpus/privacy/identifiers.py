"""Whether an export's id of a customer or a dialogue gives a person away.

Stored ids follow from these verdicts, so a change here would split a customer in two.
"""

import re

from shopcorpus.privacy.words import WORDS, names, zipf

_ID_WORDS = WORDS["names"]["id_words"]
_LETTERS = re.compile(r"[^\W\d_]+")
_SEGMENTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]")
_OPAQUE = re.compile(r"[0-9a-f-]{8,}|.*(?:\d+[a-z]+){2}.*", re.IGNORECASE | re.DOTALL)
_INTERNATIONAL = re.compile(r"\+\d{8}")
_LONG_PART = re.compile("[^-:/| ]{7,}")
_DATE = r"(?:19|20)\d\d[-./]\d\d?[-./]\d\d?|\d\d?[-./]\d\d?[-./](?:19|20)\d\d"
_PHONE = re.compile(
    r"(?:\(?\+\d(?:[ .()-]{0,3}\d){6,14}"
    r"|(?:(?:00)?1[ .-])?"
    r"(?:\(\d{3}\)[ .-]{0,2}\d{3}[ .-]{0,3}|\d{3}\)?[ .-]{1,3}\d{3}[ .-]{1,3})\d{4})"
    r"(?: ?(?:x|ext\.? ?)\d{1,5})?"
    r"|(?:86)?1[3-9]\d{9}|[2-9]\d\d[ -]\d\d(?!00)\d\d"
    # Groups of digits, unless they are a date, sizes, or a national id.
    rf"|(?!(?:{_DATE}|\d{{3}}-\d\d-\d{{4}}|\d{{5}}-\d{{4}}|[1-9]\d(?: \d\d)+)$)"
    r"(?=[0(]\D?(?:\d\D{0,2}){7,14}$|(?=(?:\d+\D){2})(?:\d\D?){8,12}$)"
    r"(?:\(\d{1,5}\) ?\d{2,8}|\d{1,6}[ ./-]\d{2,8})(?:[ .-]\d{2,6}){0,5}"
)
_MAX_LENGTH = 200
_EVERYDAY = 5.2


def id_kind(identifier: str) -> str:
    """The kind of detail that a customer id is, or nothing for an opaque one."""
    if "@" in identifier:
        return "email"
    if not identifier[:1].isalpha() and _PHONE.fullmatch(identifier):
        return "phone"
    return "username" if names_someone(identifier) else ""


def names_someone(identifier: str) -> bool:
    """Whether a customer id may spell a name. Numbers, hashes and `customer-17` do not."""
    words = [word for word in _LETTERS.findall(identifier.lower()) if word not in _ID_WORDS]
    if not identifier.isascii():
        return bool(words)
    return sum(map(len, words)) > 2 and not _OPAQUE.fullmatch(identifier[:_MAX_LENGTH])


def is_opaque(handle: str) -> bool:
    """Such as `customer-17`."""
    words = _LETTERS.findall(handle.lower())
    return not names_someone(handle) and not _ID_WORDS.isdisjoint(words)


def holds_detail(identifier: str) -> bool:
    """Whether a dialogue's id shows an e-mail address, an international phone or a name."""
    if "@" in identifier or _INTERNATIONAL.search(identifier):
        return True
    # Short runs of letters, as in `sim_12` or in a UUID, are names only by chance.
    parts = _LONG_PART.findall(identifier[:_MAX_LENGTH])
    return any(sum(map(str.isalpha, part)) > 6 and _spells_name(part) for part in parts)


def _spells_name(token: str) -> bool:
    """Such as `jsmith84`, `anna_smith` and `AnnaK`."""
    words = [word.lower() for word in _SEGMENTS.findall(token)]
    if token.isupper() or not 1 <= len(words) <= 3 or not names_someone(token):
        return False
    has_digit = any(map(str.isdigit, token))
    if len(words) == 1:
        return has_digit and (_is_name(words[0]) or _is_two_names(words[0]))
    known = [len(word) == 1 or _is_name(word) for word in words]
    unknown = [not zipf(word, "en") for word in words]
    return all(known) or (
        has_digit and "_" in token and (known[0] or unknown[0]) and (known[-1] or unknown[-1])
    )


def _is_name(word: str) -> bool:
    return (
        word in names()
        and zipf(word, "en") < _EVERYDAY + 0.3 * (len(names()[word]) > 3)
        and word not in _ID_WORDS
    )


def _is_two_names(word: str) -> bool:
    splits = ((word[:cut], word[cut:]) for cut in range(1, len(word)))
    return not zipf(word, "en") and any(
        (len(left) == 1 and len(right) > 3 and right in names())
        or (len(left) > 2 and left in names() and (len(right) == 1 or right in names()))
        for left, right in splits
    )
