"""A text under examination, and the cheap signals that say which finders it is worth."""

import re
from collections.abc import Iterable
from functools import reduce
from itertools import accumulate, count, islice
from operator import or_
from typing import Self

from msgspec import Struct

from shopcorpus.ingest.privacy.lexicon import HAN, WORDS, Memo, any_of, lexicon

Find = tuple[int, int, str]
"""A start, an end and a kind of detail."""

KEEP = "keep"
"""The kind of text that only looks like a detail, and is claimed so that nothing replaces it."""

MASK = "\0"

# Signals are bits of a plain int, since `enum.Flag` is many times slower. The low bits are labels.
LABELS = {kind: 1 << bit for bit, kind in enumerate(WORDS["labels"])}
ANY_LABEL = sum(LABELS.values())
_BITS = (1 << bit for bit in count(len(LABELS)))
DIGIT, NUMBER, HOUSE, MIXED, CODE, SYMBOL, HANDLE = islice(_BITS, 7)
STREET, NAMELIKE, MAYBE_NAME, CUE, ASKS, CHINESE = islice(_BITS, 6)

_LABEL_OF = {word: kind for kind, words in WORDS["labels"].items() for word in words}
_CHINESE_LABELS = any_of(frozenset(word for word in _LABEL_OF if not word.isascii()))
_LABEL_WORD = re.compile(f"[a-z]+|{_CHINESE_LABELS}|[0-9]{{3}}|{MASK}")
_STREETS = WORDS["streets"]
_STREET_WORDS = frozenset({"box"}).union(
    *(_STREETS[name] for name in ("suffixes", "weak_suffixes", "prefixes", "infixes", "units"))
)
_ENGLISH = WORDS["english"]
_TITLES = frozenset(cue for cue in WORDS["cues"]["strong"] if " " not in cue)
_CUES = WORDS["cues"]["strong"] | WORDS["cues"]["weak"]
_CUE_ENDS = frozenset(cue.split()[-1] for cue in _CUES)
_CUE_STARTS = frozenset(cue.split()[0] for cue in _CUES)

_TOKEN_FORM = r"({0}++(?:(?:[-_]|['’](?![sS]\b)){0}++)*+|['’][sS]\b|\0+|[^ \t\r])"
_TOKEN = re.compile(_TOKEN_FORM.format(rf"[^\W_{HAN}]"))
_ASCII_TOKEN = re.compile(_TOKEN_FORM.format("[A-Za-z0-9]"))
_FORMS = {
    DIGIT: re.compile(r"\d"),
    NUMBER: re.compile(r"\d\d|\d\.\d\.\d"),
    HOUSE: re.compile(r"(?<!\d)\d{1,6}(?!\d)"),
    MIXED: re.compile(r"[A-Za-z]-?\d"),
    SYMBOL: re.compile(r"[@＠]|%40|::|:\w{1,4}:|^\W?dot\W?$"),
    HANDLE: re.compile(r"[a-z][_.]?\d|[A-Za-z][_.][A-Za-z]{2}|[a-z][A-Z]"),
    CODE: re.compile(r"\b(?:[A-Za-z]{2}\d\d(?:\w{11}|\b|\d{4}[A-D]\b)|\d[A-Z][A-Z\d]\b)", re.ASCII),
    CHINESE: re.compile(f"[{HAN}]"),
}
# No signal depends on which digit is which, so all numbers of one layout share a cache entry.
_ZEROS = bytes.maketrans(b"123456789", b"000000000")
# Values that are plain from their form, whatever words they spell.
_PLAIN = re.compile(
    r"(?:(?P<price>[$€£]0[0,]*(?:\.00)?)|(?P<handle>[a-z]{3,30}+0++)|(?P<code>(?=0*[A-Z])(?=[A-Z]*0)[A-Z0]{10})"
    r"|(?P<email>\w[\w.+-]{0,63}+@(?:[a-z0-]{1,63}+\.){1,4}[a-z]{2,3}))[.,?!]?",
    re.ASCII,
)
_PLAIN_SIGNALS = {"price": 0, "handle": HANDLE, "code": DIGIT | MIXED, "email": SYMBOL}
_LATIN = re.compile("[a-z\u00c0-\u024f\u1e00-\u1eff]")
_DRAWN_OUT = re.compile(r"(.)\1\1")


class Text(Struct, gc=False):
    """What finders read. Whatever one has claimed is masked in `rest`, so finds never overlap."""

    original: str
    rest: str
    signals: int = 0
    finds: tuple[Find, ...] = ()

    @classmethod
    def of(cls, original: str) -> Self:
        rest = original.replace(MASK, " ")
        return cls(original, rest, _signals(rest))

    def look_again(self) -> None:
        """Drop the signals of what has been claimed, so that no finder runs for their sake."""
        self.signals = self.signals & (ANY_LABEL | ASKS) | _signals(self.rest)

    def claim(self, finds: Iterable[Find]) -> None:
        """Take finds in order of position, dropping any that overlaps an earlier one."""
        rest, done, taken = self.rest, 0, []
        parts: list[str] = []
        for find in finds:
            start, end, _ = find
            if start >= done and MASK not in rest[start:end]:
                parts += (rest[done:start], MASK * (end - start))
                taken.append(find)
                done = end
        if taken:
            self.rest = "".join(parts) + rest[done:]
            self.finds = (*self.finds, *taken)


class Tokens:
    """Words and punctuation marks, with a letter for each that says what sort it is."""

    __slots__ = ("_ends", "_parts", "shape", "words")

    def __init__(self, text: str, sorts: Memo[str, str]) -> None:
        self._parts = (_ASCII_TOKEN if text.isascii() else _TOKEN).split(text)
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
    c  like `f`, but it may be the last word of a cue such as `this is`
    Punctuation is `.`, `,` for any other mark that ends a clause, or itself.
    """
    word = token.lower().replace("’", "'")
    if not token[0].isalnum() or "\u2e80" <= token[0] <= "\u9fff":
        return "c" if word == "'s" else token if token in ".\n/" else ","
    if not word.replace("-", "").replace("'", "").isalpha():
        return "0"
    if len(token) == 1:
        return "f" if token in "aiI" else "I" if token.isupper() else "i"
    sort = _word_sort(word)
    if sort in "fwb" and word in _CUE_ENDS:
        return "c"
    if token.isupper():
        return sort if sort not in "ut" else "t" if len(word) > 4 else "w"
    if sort == "u" and token.islower() and not _LATIN.match(token):
        return "w"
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
    if word in _ENGLISH["jargon"] or _DRAWN_OUT.search(word):
        return "w"
    if known.is_ordinary(word):
        return "a" if known.is_first_name(word) else "b" if word in known.names else "w"
    if word in known.names:
        return "n"
    if word.endswith(("'t", "'ll", "'ve", "'d", "'re", "'mon")):
        return "f"
    if "-" in word:
        sorts = {_word_sort(part) for part in word.split("-")[:4]}
        return "n" if sorts <= set("nabu") and not sorts.isdisjoint("nu") else "w"
    return "t" if known.is_typo(word) else "u"


SORTS: Memo[str, str] = Memo(_sort)


def _signals(text: str) -> int:
    chunks = text.encode(errors="replace").translate(_ZEROS).split()
    return reduce(or_, map(_CHUNK_SIGNALS.__getitem__, chunks), 0)


def _chunk_signals(encoded: bytes) -> int:
    """The signals of what lies between two spaces."""
    chunk = encoded.decode()
    if plain := _PLAIN.fullmatch(chunk):
        return _PLAIN_SIGNALS[plain.lastgroup or ""]
    signals = sum(signal for signal, form in _FORMS.items() if form.search(chunk))
    for word in _LABEL_WORD.findall(chunk.lower()):
        if word in _LABEL_OF:
            signals |= LABELS[_LABEL_OF[word]]
    return reduce(or_, map(_TOKEN_SIGNALS.__getitem__, _TOKEN.findall(chunk)), signals)


def _token_signals(token: str) -> int:
    word, sort = token.lower().replace("’", "'"), SORTS[token]
    signals = STREET if word in _STREET_WORDS or sort in "UT" else 0
    if sort in "NnAUT" or (word in _TITLES and word != "name"):
        signals |= NAMELIKE
    if sort in "uMB" or (sort == "a" and not lexicon().is_everyday(word)):
        signals |= MAYBE_NAME
    if word in _CUE_STARTS:
        signals |= CUE
    return signals | ASKS if word in ("who", "whom", "number") else signals


_TOKEN_SIGNALS: Memo[str, int] = Memo(_token_signals)
_CHUNK_SIGNALS: Memo[bytes, int] = Memo(_chunk_signals)
