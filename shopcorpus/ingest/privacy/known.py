"""Details that a dialogue has already shown, and their other mentions in it."""

import re
from collections.abc import Iterator, Sequence

from shopcorpus.ingest.privacy import chinese
from shopcorpus.ingest.privacy.lexicon import HAN, WORDS, Memo, lexicon
from shopcorpus.ingest.privacy.text import HANDLE, KEEP, SORTS, Find, Text

_WORD = re.compile(rf"[{HAN}]+|[^\W\d_{HAN}]{{2,}}")
_PIECE = re.compile(rf"[^\W{HAN}]+")
_TOKEN_AFTER = re.compile(rf"[^\W{HAN}]{{0,40}}")
_NOT_DIGIT = re.compile(r"\D")
_INITIALS_AND_DIGITS = re.compile(r"\b([a-z]{2,3})\d{3,8}\b")
_GREETING = re.compile(r"(?:hi|hello|hey|dear|thanks|thank you|mrs?|ms|is|i'?m)[,. ]{1,2}$")
_CLAUSE_END = re.compile(r" ?(?:[,.!?\n\0]|$)")
# With more values than this, each text is searched only for those among its own words.
_FEW = 50


class Known:
    def __init__(self) -> None:
        self._kinds: dict[str, str] = {}
        self._initials: set[str] = set()

    def add(self, value: str, kind: str) -> None:
        if kind == "name":
            parts = _NAME_PARTS[value]
            self._kinds.update(parts)
            if len(parts) > 1:
                self._initials.add("".join([part[0] for part in parts]))
        elif kind == "phone":
            digits = _NOT_DIGIT.sub("", value)[-10:]
            if len(digits) >= 7:
                self._kinds[digits] = kind
        elif kind == "email":
            local = value.partition("@")[0].lower()
            if (
                len(local) > 3
                and not local.isdigit()
                and (not local.isalpha() or SORTS[local] == "u")
            ):
                self._kinds.setdefault(local, "username")
        elif len(value := value.strip()) > 3:
            self._kinds.setdefault(value.lower(), kind)

    def spread(self, texts: Sequence[Text]) -> None:
        for text in texts:
            for start, end, kind in text.finds:
                if kind != KEEP:
                    self.add(text.original[start:end], kind)
        if not self._kinds:
            return
        for text in texts if self._initials else ():
            if text.signals & HANDLE:
                matches = _INITIALS_AND_DIGITS.finditer(text.rest)
                text.claim((*m.span(), "username") for m in matches if m[1] in self._initials)
        for text, values in self._places(texts):
            lowered = _lower(text.rest)
            finds = [find for v in values for find in self._mentions(v, text.rest, lowered)]
            text.claim(sorted(finds, key=lambda find: (find[0], -find[1])))

    def _places(self, texts: Sequence[Text]) -> list[tuple[Text, list[str]]]:
        """The texts that may hold known values, each with those values."""
        if len(self._kinds) > _FEW:
            return [(text, self._among(_lower(text.rest))) for text in texts]
        everything = _lower("\n".join([text.rest for text in texts]))
        values = [value for value in self._kinds if value in everything]
        if not values:
            return []
        return [(t, values) for t in texts if any(map(_lower(t.rest).__contains__, values))]

    def _among(self, text: str) -> list[str]:
        pieces = set(_PIECE.findall(text))
        if not text.isascii():
            pieces.update(text[i : i + size] for size in (2, 3) for i in range(len(text)))
        return sorted(pieces & self._kinds.keys())

    def _mentions(self, value: str, text: str, lowered: str) -> Iterator[Find]:
        kind, end = self._kinds[value], 0
        while (start := lowered.find(value, end)) >= 0:
            end = start + len(value)
            if chinese.is_chinese(value[0]):
                yield start, end, kind
                continue
            left = _run(lowered[max(0, start - 40) : start][::-1])
            right = _run(lowered[end : end + 40])
            if left or right:
                if kind == "name" and self._is_handle(left[::-1], value, right):
                    yield start - len(left), end + len(right), "username"
            elif kind != "name":
                if text[start - 1 : start] not in ("$", "#"):
                    yield start, end, kind
            elif _is_meant_as_name(value, text, start, end):
                yield start, end, kind

    def _is_handle(self, left: str, name: str, right: str) -> bool:
        """Whether a token with a name inside it is made from that name."""
        token = left + name + right
        if token.isalpha() and SORTS[token] not in "ut":
            return False
        others = _WORD.findall(f"{left} {right}")
        if any(self._kinds.get(word) == "name" for word in others):
            return True
        if token.isalpha():
            return not others and len(name) > 3 and not lexicon().is_everyday(name)
        return not others or (len(name) > 3 and SORTS[name] in "nut")


def _lower(text: str) -> str:
    # The one letter whose lower case is longer, which would shift every position after it.
    return text.replace("İ", "I").lower()


def _run(text: str) -> str:
    match = _TOKEN_AFTER.match(text)
    return match[0] if match else ""


def _name_parts(name: str) -> dict[str, str]:
    parts: list[str] = []
    for word in _WORD.findall(_lower(name)):
        if chinese.is_chinese(word):
            parts += (part for part in (word, chinese.split_name(word)[1]) if len(part) > 1)
        elif word not in WORDS["english"]["particles"] and SORTS[word] not in "fc":
            parts.append(word)
    return dict.fromkeys(parts, "name")


_NAME_PARTS: Memo[str, dict[str, str]] = Memo(_name_parts, size=20_000)


def _is_meant_as_name(word: str, text: str, start: int, end: int) -> bool:
    """A customer called Will does not make a name of every `will`."""
    if text[end : end + 2] in ("'t", "’t"):
        return False
    known = lexicon()
    if known.is_rare(word) or not (known.is_everyday(word) or SORTS[word] in "wgm"):
        return True
    before = text[max(0, start - 12) : start]
    if before.endswith(("\0 ", "\0")) or text[end : end + 2] == " \0":
        return text[start].isupper() or bool(_CLAUSE_END.match(text, end))
    if text[start].isupper() and before.strip() and before.rstrip()[-1] not in ".!?":
        return True
    return bool((not before or _GREETING.search(before.lower())) and _CLAUSE_END.match(text, end))
