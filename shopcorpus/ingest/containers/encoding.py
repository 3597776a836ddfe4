"""Which encoding a file is in. chardet says; this only picks the bytes that it is shown."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import IO

import chardet

# What exports are saved in. Among all that chardet knows, a lone `’` or `™` is often mistaken.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac-roman", "iso8859-2"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1258))),
    *("gb18030", "big5hkscs", "euc-jp"),
)
# A few words, of an even length for UTF-16. No byte below 0x30 is part of a longer character.
_PIECE = re.compile(rb".{48}(?:.[\x30-\xff])*+.{0,2}|.+", re.DOTALL)
_PLAIN = bytes([*b"\t\n\r", *range(0x20, 0x7F)])
_CHUNK = 2**16
_OPENING_PIECES = 2
_PIECES = 300


def detect(file: IO[bytes]) -> str:
    found = chardet.detect(sample(file), prefer_superset=True, include_encodings=_ENCODINGS)
    return found["encoding"] or "utf-8"  # It names none for bytes that are not text.


def sample(file: IO[bytes]) -> bytes:
    return _without_damage(b"".join(islice(_telling_pieces(file), _PIECES)))


def _telling_pieces(file: IO[bytes]) -> Iterator[bytes]:
    """The opening words, then all that is not ASCII, however late. More ASCII would drown it."""
    opening = _OPENING_PIECES
    while chunk := file.read(_CHUNK):
        if not chunk.isascii() or b"\0" in chunk:
            pieces = _PIECE.findall(chunk)
            yield from pieces[:opening]
            yield from (piece for piece in pieces[opening:] if piece.translate(None, _PLAIN))
            opening = 0


def _without_damage(data: bytes) -> bytes:
    """One stray byte would make chardet rule out UTF-8, and so garble every sound line."""
    words = re.findall(rb"\S+\s*", data)
    sound = b"".join(word for word in words if word.decode(errors="ignore").encode() == word)
    kept, total = (len(re.findall(rb"[\x80-\xff]", text)) for text in (sound, data))
    return sound if total > kept >= total / 2 and b"\0" not in data else data
