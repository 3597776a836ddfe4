"""Which of UTF-8, UTF-16, Windows-1252 and GB18030 a file is in.

General detectors need a few hundred characters, and give up on UTF-8 at one bad byte. With only
these candidates each word can vote, which settles a file with one accent or one damaged line.
"""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from typing import IO

BAD = "\udcff"
"""Stands for bytes that could not be decoded. No valid text holds a lone surrogate."""
MARK_BAD = "shopcorpus.mark"
codecs.register_error(MARK_BAD, lambda error: (BAD, error.end))

_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    "\ufeff".encode("gb18030"): "gb18030",
}
_CHUNK = 2**16
_SAMPLE_BYTES = 2000

# No byte below 0x30 is part of a longer character in any of the three.
_WORD = re.compile(rb"[\x30-\xff]+")
_ASCII = bytes(range(128))
_ACCENTS_IN_WORD = re.compile(r"[A-Za-z](?:[À-Þ]{2}|[ß-ÿ]{2})|(?:[À-Þ]{2}|[ß-ÿ]{2})[A-Za-z]")
_NOT_WESTERN = re.compile(r"[ÿþ¤¦¨¬¯¶¸¹÷ƒˆ˜]|[À-ÿ]{2}[^\0-\x7f]{2}|[ß-ÿ][À-Þ]|[ÂÃ](?![A-Z])")


def detect(file: IO[bytes]) -> str:
    head = file.read(_CHUNK)
    if declared := wide_or_marked(head):
        return declared
    votes: Counter[str] = Counter({"utf-8": 0})
    for word in _foreign_words(head, file):
        encoding, weight = _vote(word)
        votes[encoding] += weight * len(word.translate(None, _ASCII))
        if votes.total() > 2 * _SAMPLE_BYTES:
            break
    return max(votes, key=lambda encoding: votes[encoding])


def wide_or_marked(head: bytes) -> str | None:
    """The encoding that a byte-order mark names, or that the zero bytes of UTF-16 give away."""
    for mark, encoding in _BOMS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[:4096:2].count(0), head[1:4096:2].count(0)
    if max(even, odd) > max(10 * min(even, odd), len(head[:4096]) / 50, 1):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _foreign_words(chunk: bytes, file: IO[bytes]) -> Iterator[bytes]:
    # The first accent can come after any amount of plain ASCII.
    while chunk:
        chunk += file.readline(_CHUNK)
        for line in () if chunk.isascii() else chunk.splitlines():
            if not line.isascii():
                yield from (word for word in _WORD.findall(line) if not word.isascii())
        chunk = file.read(_CHUNK)


def _vote(word: bytes) -> tuple[str, int]:
    """An encoding in which the word is believable, and how surely (1 or 2)."""
    utf8 = word.decode("utf-8", MARK_BAD)
    if utf8.count(BAD) * 2 < sum(character > "\u07ff" for character in utf8) or BAD not in utf8:
        return "utf-8", 2
    western, chinese = word.decode("cp1252", MARK_BAD), word.decode("gb18030", MARK_BAD)
    hanzi = [] if BAD in chinese else [c for c in chinese if not c.isascii()]
    common = sum(b"\xa1\xa1" <= c.encode("gb2312", "ignore") < b"\xd8" for c in hanzi)
    if common * 2 > len(hanzi) and (common > 1 or not _ACCENTS_IN_WORD.search(western)):
        return "gb18030", 2
    if BAD not in western and not _NOT_WESTERN.search(western):
        return "cp1252", 2
    if hanzi and all(c.encode("gb2312", "ignore") or c.encode("big5", "ignore") for c in hanzi):
        return "gb18030", 1
    # Damage, or some other encoding: as UTF-8, its lines are rejected and not misread.
    return "utf-8", 1
