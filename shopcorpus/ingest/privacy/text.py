"""A text under examination, and the cheap signals that say which finders it is worth."""

import re
from collections.abc import Iterable
from functools import reduce
from itertools import accumulate
from operator import or_

from shopcorpus.ingest.privacy.lexicon import HAN, WORDS, Memo, any_of, lexicon

Find = tuple[int, int, str]
"""A start, an end and a kind of detail."""

KEEP = "keep"
"""The kind of text that only looks like a detail, and is claimed so that nothing replaces it."""

MASK = "\0"

# Signals are bits of a plain int, since `enum.Flag` is many times slower. The low bits are labels.
LABELS = {kind: 1 << bit for bit, kind in enumerate(WORDS["labels"])}
ANY_LABEL = sum(LABELS.values())
DIGIT, NUMBER, SYMBOL, HANDLE, STREET, NAMELIKE, CHINESE = (
    1 << bit for bit in range(len(LABELS), len(LABELS) + 7)
)

_LABEL_OF = {word: kind for kind, words in WORDS["labels"].items() for word in words}
_CHINESE_LABELS = any_of(frozenset(word for word in _LABEL_OF if not word.isascii()))
_LABEL_WORD = re.compile(f"[a-z]+|{_CHINESE_LABELS}|[0-9]{{3}}|{MASK}")
_STREETS = WORDS["streets"]
_STREET_WORDS = frozenset({"box"}).union(
    *(_STREETS[name] for name in ("suffixes", "weak_suffixes", "prefixes", "infixes", "units"))
)
_ENGLISH = WORDS["english"]
_TITLES = frozenset(cue for cue in WORDS["cues"]["strong"] if " " not in cue)

_LETTER = rf"[^\W_{HAN}]"
_TOKEN = re.compile(rf"({_LETTER}+(?:(?:[-_]|['’](?![sS]\b)){_LETTER}+)*|['’][sS]\b|\0+|[^ \t\r])")
_PIECES = re.compile(
    rf"(?P<digits>\d{{2}})|(?P<digit>\d)|(?P<symbol>@|%40|::|:\w{{1,4}}:)|(?P<chinese>[{HAN}]+)"
)
_PIECE_SIGNALS = {"digits": DIGIT | NUMBER, "digit": DIGIT, "symbol": SYMBOL, "chinese": CHINESE}
_HANDLE = re.compile(r"[^\W\d_]{2}[_.]?\d|[^\W\d_][_.][^\W\d_]{2}|[a-z][A-Z]", re.ASCII)


class Text:
    """What finders read. Whatever one has claimed is masked in `rest`, so finds never overlap."""

    __slots__ = ("finds", "original", "rest", "signals")

    def __init__(self, original: str) -> None:
        self.original = self.rest = original
        self.finds: list[Find] = []
        self.signals: int = reduce(or_, map(_signals, original.split()), 0)

    def claim(self, finds: Iterable[Find]) -> None:
        """Take finds in order of position, dropping any that overlaps an earlier one."""
        rest, done = self.rest, 0
        parts: list[str] = []
        for find in finds:
            start, end, _ = find
            if start >= done and MASK not in rest[start:end]:
                parts += (rest[done:start], MASK * (end - start))
                self.finds.append(find)
                done = end
        if parts:
            self.rest = "".join(parts) + rest[done:]


class Tokens:
    """Words and punctuation marks, with a letter for each that says what sort it is."""

    __slots__ = ("_ends", "_parts", "shape", "words")

    def __init__(self, text: str, sorts: Memo[str, str]) -> None:
        self._parts = _TOKEN.split(text)
        self._ends: list[int] = []
        self.words = self._parts[1::2]
        # The closing line break lets a finder look one token ahead, and at -1, without checks.
        self.shape = "".join(map(sorts.__getitem__, self.words)) + "\n"
        self.words.append("\n")

    def find(self, first: int, stop: int, kind: str) -> Find:
        if not self._ends:
            self._ends = list(accumulate(map(len, self._parts)))
        return self._ends[2 * first], self._ends[2 * stop - 1], kind

    def touches_previous(self, index: int) -> bool:
        return index > 0 and not self._parts[2 * index]


def label_before(text: str, position: int) -> str:
    """The kind named by the nearest label before `position`, unless another value lies between."""
    for word in _LABEL_WORD.findall(text[max(0, position - 60) : position].lower())[:-9:-1]:
        if word in _LABEL_OF:
            return _LABEL_OF[word]
        if word == MASK or word.isdigit():
            break
    return ""


def _sort(token: str) -> str:
    """A token's sort, for finding names. A capital letter stands for a capitalised word.

    n  a name and nothing else        a  a first name or a word      b  a last name or a word
    u  unknown                        t  unknown, but near a word    w  a word
    m  `will`, `may` and the like     I  an initial                  p  `van`, `de` and the like
    g  goods                          f  never in a name             0  has a digit
    Punctuation is `.`, `,` for any other mark that ends a clause, or itself.
    """
    word = token.lower().replace("’", "'")
    if not token[0].isalnum() or "\u2e80" <= token[0] <= "\u9fff":
        return "f" if word == "'s" else token if token in ".\n/" else ","
    if not word.replace("-", "").replace("'", "").isalpha():
        return "0"
    if len(token) == 1:
        return "f" if token in "aiI" else "I" if token.isupper() else "i"
    sort = _word_sort(word)
    if token.isupper():
        return "t" if sort == "u" else sort
    if sort == "u" and not token[1:].islower() and token[:2] != "Mc" and word.isalpha():
        return "w"
    if token[0].isupper() and sort != "f":
        return "B" if sort == "p" else sort.upper()
    return sort


def _word_sort(word: str) -> str:
    known = lexicon()
    if word in _ENGLISH["function"] or word in _TITLES:
        return "f"
    if word in _ENGLISH["rarely_names"]:
        return "m"
    if word in _ENGLISH["particles"]:
        return "p"
    if word in _ENGLISH["goods"] or word.removesuffix("s") in _ENGLISH["goods"]:
        return "a" if word == "jean" else "g"
    if word in _ENGLISH["jargon"]:
        return "w"
    if known.is_ordinary(word):
        return "a" if word in known.given else "b" if word in known.names else "w"
    if word in known.names:
        return "n"
    if "-" in word:
        sorts = {_word_sort(part) for part in word.split("-")[:4]}
        return "n" if sorts <= set("nabu") and not sorts.isdisjoint("nu") else "w"
    return "t" if known.is_typo(word) else "u"


SORTS: Memo[str, str] = Memo(_sort)


def _chunk_signals(chunk: str) -> int:
    if chunk.isdigit():
        return DIGIT | NUMBER
    signals = HANDLE if _HANDLE.search(chunk) else 0
    for piece in _PIECES.finditer(chunk):
        signals |= _PIECE_SIGNALS[piece.lastgroup or ""]
    for word in _LABEL_WORD.findall(chunk.lower()):
        if word in _LABEL_OF:
            signals |= LABELS[_LABEL_OF[word]]
    for token in _TOKEN.findall(chunk):
        word, sort = token.lower(), SORTS[token]
        if (
            sort in "NnAUuTM"
            or word in _TITLES
            or (sort == "a" and not lexicon().is_everyday(word))
        ):
            signals |= NAMELIKE
        if word in _STREET_WORDS or sort in "UT":
            signals |= STREET
    return signals


_signals = Memo(_chunk_signals).__getitem__
