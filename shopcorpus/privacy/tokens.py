"""Cuts text into the tokens that the tagger reads.

A token is a word, a number or code with the marks inside it, a punctuation mark, or one Chinese or
Japanese character. Nothing here looks past a space, so the results can be cached.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from shopcorpus.privacy import cjk
from shopcorpus.privacy.words import CJK

_LETTER = rf"(?:[^\W{CJK}]|[\u0300-\u036f])"
_JOINED = re.compile(rf"([{CJK}]+)|{_LETTER}+(?:[-\u2011./'’]{_LETTER}+)*|\0+|\n+|\S")
_WORD = re.compile(rf"{_LETTER}+(?:['’](?:t|m|ll|ve|re|d)\b)?|['’]s\b|\S", re.IGNORECASE)
_CODE = re.compile(r"[\d_\0\n]")
_LONG_NUMBER = re.compile(r"[0-9][0-9][0-9]+")
_DATE = re.compile(r"(?:19|20)\d\d(?:[01]\d[0-3]\d)?")


class Word(NamedTuple):
    text: str
    edges: int
    """Whether a space is before it (2), and whether one is after it (1)."""


class Character(NamedTuple):
    word: str
    sort: str
    """The word's part of speech."""
    place: int
    language: str
    lists: tuple[str, ...]


Token = Word | Character


def tokens(chunk: str, language: str) -> Iterator[tuple[int, int, Token]]:
    """Of what lies between two spaces, each with its start and end."""
    if chunk.isascii() and chunk.isalnum():
        yield 0, len(chunk), Word(chunk, 3)
        return
    for match in _JOINED.finditer(chunk):
        piece, start = match[0], match.start()
        if match[1]:
            yield from _characters(piece, start, language)
            continue
        is_whole = len(piece) == 1 or piece.isalpha() or _CODE.search(piece)
        for part in [match] if is_whole else _WORD.finditer(chunk, *match.span()):
            start, end = part.span()
            yield start, end, Word(part[0][:60], 2 * (start == 0) + (end == len(chunk)))


def plain_numbers(text: str) -> str:
    """With a long number's digits as zeros, but for the first, unless it may be a year or a date.

    The tagger is told no more of them, and texts that differ only in those then share a verdict.
    """
    return _LONG_NUMBER.sub(_plain_number, text)


def _plain_number(match: re.Match[str]) -> str:
    digits = match[0]
    return digits if _DATE.fullmatch(digits) else digits[0].ljust(len(digits), "0")


def _characters(run: str, start: int, language: str) -> Iterator[tuple[int, int, Token]]:
    language = "ja" if language == "ja" or cjk.has_kana(run) else "zh"
    lists, at = cjk.listed_stretches(run, language), 0
    for word, sort in cjk.words(run, language):
        for place in range(len(word)):
            yield start + at, start + at + 1, Character(word, sort, place, language, lists[at])
            at += 1
