"""Common sense about what the tagger has found: where a name ends, and what cannot be a detail."""

import re
from collections.abc import Iterable, Iterator

from shopcorpus.ingest.privacy.cues import TOPICS, classes, topics_of
from shopcorpus.ingest.privacy.identifiers import is_opaque
from shopcorpus.ingest.privacy.language import ALPHABETIC
from shopcorpus.ingest.privacy.memo import Memo
from shopcorpus.ingest.privacy.shop import Shop
from shopcorpus.ingest.privacy.text import Find
from shopcorpus.ingest.privacy.words import CJK, dictionary, fold, is_typo, lists, names, zipf

_LATIN = "[A-Za-z\u00c0-\u024f]"
_NEXT = re.compile(rf"[ -]({_LATIN}{{2,30}})(?![\w:@]|\.\w)")
_KATAKANA = re.compile("[ァ-ヺー]+")
_HOLE = re.compile(f"[{CJK}]{{1,3}}")
_WORDS = re.compile(rf"(?:{_LATIN}[a-z\u00df-\u024f]*+ ?)+")
_LABEL = re.compile(rf"\b{_LATIN}+(?: {_LATIN}{{1,7}})?(?: is)?[ :#=-]{{1,4}}\Z")
_OF_SECRETS = sum(TOPICS[topic] for topic in ("secret", "code", "door", "gift", "username"))
_REFERENCE = TOPICS["order"] | TOPICS["promo"]
_VAGUE = TOPICS["number"] | TOPICS["code"]
_IBAN = re.compile(r"[A-Za-z]{2}\d\d.{11}", re.DOTALL)
_FEWEST = {"username": 3, "email": 5, "phone": 3, "postal_code": 3, "secret": 2, "national_id": 3}


def believed(
    text: str, finds: Iterable[Find], topics: int, language: str, shop: Shop
) -> Iterator[Find]:
    """`topics` are those of the text and of what it answers or follows."""
    for start, end, kind in finds if text.isascii() else _whole_words(text, finds):
        value = text[start:end]
        if kind == "name":
            # An answer such as `Grace Hill` outranks a lamp of that name.
            is_answer = topics & TOPICS["name"] and len(text) < len(value) + 30
            if not is_answer and shop.is_product(text, start, end):
                continue
            if len(value) == 1 and value.isascii():
                continue
            start, end = _whole_name(text, start, end, language)
        elif not _is_plausible(text, start, value, kind, topics):
            continue
        elif kind == "username" and (
            shop.has_id(value) or is_opaque(value) or shop.is_product(text, start, end)
        ):
            continue
        yield start, end, "iban" if kind == "bank_account" and _IBAN.match(value) else kind


def _is_plausible(text: str, start: int, value: str, kind: str, topics: int) -> bool:
    if len(value) < _FEWEST.get(kind, 1) and value.isascii():
        return False
    # With no talk of secrets, words are just words, and two digits are a count.
    if (
        kind == "secret"
        and not topics & _OF_SECRETS
        and (len(value) < 3 or _WORDS.fullmatch(value))
    ):
        return False
    if kind in ("address", "email") or not value.isalnum() or not value.isascii():
        return True
    label = _LABEL.search(text, max(0, start - 30), start)
    named = topics_of(label[0]) if label else 0
    return not (named & _REFERENCE) or bool(named & ~(_REFERENCE | _VAGUE))


def _whole_words(text: str, finds: Iterable[Find]) -> list[Find]:
    """Characters are judged one by one, which can leave holes in a word or a street."""
    whole: list[Find] = []
    for start, end, kind in finds:
        if _KATAKANA.fullmatch(text, start, end):
            first, last = _run(text, start, end)
            if 2 * (end - start) < last - first:
                continue
            start, end = first, last
        if (
            whole
            and whole[-1][2] == kind == "address"
            and _HOLE.fullmatch(text, whole[-1][1], start)
        ):
            start = whole.pop()[0]
        whole.append((start, end, kind))
    return whole


def _run(text: str, start: int, end: int) -> tuple[int, int]:
    """The katakana word around a stretch of one."""
    before, after = (
        _KATAKANA.match(text[max(0, start - 20) : start][::-1]),
        _KATAKANA.match(text, end),
    )
    return start - (before.end() if before else 0), after.end() if after else end


def _whole_name(text: str, start: int, end: int, language: str) -> tuple[int, int]:
    """The tagger judges each word by itself, and half a name is still a leak."""
    is_lower = text[start].islower()
    if (after := _NEXT.match(text, end)) and _GOES_WITH[after[1], is_lower, False, language]:
        end = after.end()
    if start > 2 and (before := _NEXT.match(text[max(0, start - 32) : start][::-1])):
        word = before[1][::-1]
        if _GOES_WITH[word, is_lower, True, language]:
            start -= before.end()
    return start, end


def _goes_with(key: tuple[str, bool, bool, str]) -> bool:
    """Whether a word beside a name is more of it."""
    word, is_lower, is_before, language = key
    language = language if language in ALPHABETIC else "en"
    lower, listed = word.lower(), lists().get(fold(word), ())
    if word.islower() != is_lower or classes(lower) or {"brands", "towns", "goods"} & set(listed):
        return False
    often, is_word = zipf(lower, language, rare=True), lower in dictionary(language)
    sorts = "".join([*names().get(lower, ()), *listed])
    if not sorts:
        return not is_word and often < 3 and not (is_lower and is_typo(lower, language))
    if is_lower or is_before or language == "de":
        return often < 5 and (not is_word or (is_before and not is_lower and "last" not in sorts))
    return often < 5.7


_GOES_WITH: Memo[tuple[str, bool, bool, str], bool] = Memo(_goes_with, size=30_000)
