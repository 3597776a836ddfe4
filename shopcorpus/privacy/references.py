"""Numbers and codes that a label shows to be the shop's: orders, parcels, tickets and the like."""

import re

from shopcorpus.privacy.cues import TOPICS, topics_of
from shopcorpus.privacy.words import CJK, WORDS, any_of, fold

_LINKS = WORDS["references"]["links"]
_WORD = re.compile(rf"[^\W\d_{CJK}]+")
_END_OF_LABEL = re.compile(r"[\d\0.!?。！？\n](?<![Nn][or]\.)(?<![Nn]\.)|[,，、;；](?!\s?\Z)")
_CJK_LABEL = re.compile(
    rf"{any_of(WORDS['references']['cjk_labels'])}"
    r"(?:编?号码?|號碼?|番号|ID)?[是为為はが:： #]{0,3}\Z"
)
_REFERENCE = TOPICS["order"] | TOPICS["promo"]
_VAGUE = TOPICS["number"] | TOPICS["code"]
_SHOPS_ID = TOPICS["account"] | TOPICS["number"]
_CODE = re.compile(r"[A-Z\d]{8,14}")


def is_labelled(text: str, start: int) -> bool:
    """`Order no. 5325396741` is, and `parcel to 94110` and `order, phone 5325396741` are not."""
    before = _END_OF_LABEL.split(text[max(0, start - 40) : start])[-1]
    if not before.isascii() and _CJK_LABEL.search(before):
        return True
    words = [word for word in _WORD.findall(before) if fold(word) not in _LINKS][-2:]
    named = [_topics(word) for word in words]
    if not named or not named[-1] or (before.rstrip().endswith(",") and not named[0] & _VAGUE):
        return False
    both = named[0] | named[-1]
    return bool(both & _REFERENCE) and not both & ~(_REFERENCE | _VAGUE)


def is_account_id(value: str, topics: int) -> bool:
    """Capitals and digits, where the talk is of an account's id and of nothing more private."""
    private = topics & sum(TOPICS[t] for t in ("secret", "national_id", "bank_account", "gift"))
    is_code = bool(_CODE.fullmatch(value)) and not value.isdigit() and not value.isalpha()
    return is_code and topics & _SHOPS_ID == _SHOPS_ID and not private


def _topics(word: str) -> int:
    return topics_of(word) | TOPICS["order"] * (fold(word) in WORDS["references"]["labels"])
