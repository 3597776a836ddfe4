"""Gathers messages that come in any order, from any number of files, into dialogues."""

import re
import struct
import tempfile
from array import array
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import IO

import msgspec
import numpy as np
from msgspec.structs import replace

from shopcorpus.ingest.reader import ReadOptions
from shopcorpus.schemas.conversation import Dialogue, Message, Person

# A reply this long that this many dialogues share word for word was not typed.
_CANNED_LENGTH, _CANNED_DIALOGUES = 80, 5
_GREETING = re.compile(r"^(?:hi|hello|hey|dear)\b[^,!\n]{0,40}[,!\n]\s*", re.IGNORECASE)
_LINK = struct.Struct("<qI")


class Post(msgspec.Struct, omit_defaults=True, gc=False):
    """A message, with what is needed to put it in its place."""

    message: Message
    id: str = ""
    author: str = ""
    opens: bool = False
    position: float = 0


class Piece(msgspec.Struct, omit_defaults=True, gc=False):
    """What one record says about one dialogue. Of each fact, the first that is given holds."""

    posts: list[Post] = []
    people: list[Person] = []
    customer_id: str | None = None
    started_at: datetime | None = None
    brand: str | None = None
    channel: str | None = None
    rating: str | None = None
    addresses: tuple[str, ...] = ()
    """Every e-mail address in the record, also where no reader looks."""
    source: str = ""
    line: int | None = None
    file: int = 0
    """Tells apart files of the same name."""


class Threads:
    """Pieces by dialogue. Each waits on disk with a link to the one before it, so that memory
    grows with the number of dialogues and not with their text."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._size = 0
        self._last: dict[str, int] = {}
        self._replies = array("q")
        self._decode = msgspec.msgpack.Decoder(Piece).decode

    def add(self, key: str, piece: Piece) -> None:
        data = msgspec.msgpack.encode(piece)
        link = _LINK.pack(self._last.get(key, -1), len(data))
        self._last[key] = self._size
        self._size += self._file.write(link + data)
        for post in piece.posts:
            if template := _template(post.message):
                self._replies.extend((hash(template), hash((template, key))))

    def move(self, key: str, to: str) -> None:
        for piece in self._pieces(self._last.pop(key)):
            self._file.seek(self._size)
            self.add(to, piece)

    def joined(self, *, by_time: bool = True) -> Iterator[tuple[str, Piece]]:
        """Each dialogue as one piece, in order of first appearance."""
        canned = self._canned()
        for key, offset in self._last.items():
            whole = _join(self._pieces(offset), by_time)
            for post in whole.posts if canned else ():
                if hash(_template(post.message)) in canned:
                    post.message = replace(post.message, automated="canned")
            yield key, whole

    def _pieces(self, offset: int) -> list[Piece]:
        pieces = []
        while offset >= 0:
            self._file.seek(offset)
            offset, size = _LINK.unpack(self._file.read(_LINK.size))
            pieces.append(self._decode(self._file.read(size)))
        return pieces[::-1]

    def _canned(self) -> set[int]:
        templates, uses = np.frombuffer(self._replies, np.int64).reshape(-1, 2).T
        _, distinct = np.unique(uses, return_index=True)
        values, counts = np.unique(templates[distinct], return_counts=True)
        return set(values[counts >= _CANNED_DIALOGUES].tolist())


@contextmanager
def open_threads() -> Iterator[Threads]:
    # The text is not yet redacted, so it goes to a file that has no name and cannot outlive us.
    with tempfile.TemporaryFile() as file:
        yield Threads(file)


def dialogue(platform: str, source_id: str, whole: Piece, options: ReadOptions) -> Dialogue:
    messages = tuple(post.message for post in whole.posts)
    return Dialogue(
        id=options.row_id(platform, source_id),
        source=whole.source,
        line=whole.line,
        source_id=source_id,
        messages=messages,
        customer_id=whole.customer_id,
        people=tuple(dict.fromkeys(p for p in whole.people if p != Person(p.role))),
        started_at=whole.started_at or next((m.time for m in messages if m.time), None),
        brand=whole.brand,
        channel=whole.channel,
        rating=whole.rating,
        known_by=whole.addresses,
    )


def _template(message: Message) -> str:
    if message.role != "assistant" or message.automated or len(message.content) < _CANNED_LENGTH:
        return ""
    text = _GREETING.sub("", message.content)
    return text if len(text) >= _CANNED_LENGTH else ""


def _join(pieces: list[Piece], by_time: bool) -> Piece:
    whole = replace(pieces[0], posts=_distinct(pieces), people=[])
    for piece in pieces:
        whole.people += piece.people
        whole.customer_id = whole.customer_id or piece.customer_id
        whole.started_at = whole.started_at or piece.started_at
        whole.brand = whole.brand or piece.brand
        whole.channel = whole.channel or piece.channel
        whole.rating = whole.rating or piece.rating
    # Ratings that differ from reply to reply are each reply's. Otherwise it is the dialogue's.
    rated = [post for post in whole.posts if post.message.scores]
    if len({post.message.scores for post in rated}) > 1:
        whole.rating = None
    else:
        for post in rated:
            post.message = replace(post.message, scores=())
    whole.addresses = tuple({address for piece in pieces for address in piece.addresses})
    timed = by_time and all(post.message.time for post in whole.posts)
    whole.posts.sort(key=lambda p: (not p.opens, p.message.time if timed else None, p.position))
    return whole


def _distinct(pieces: list[Piece]) -> list[Post]:
    """Exports overlap, so the same message may have come twice."""
    by_file: dict[int, list[Post]] = {}
    for piece in pieces:
        by_file.setdefault(piece.file, []).extend(piece.posts)
    kept: dict[object, Post] = {}
    for file, posts in by_file.items():
        # With no id and no time, only the same beginning shows that two files overlap.
        again = all(
            old.message == new.message for old, new in zip(kept.values(), posts, strict=False)
        )
        seen: Counter[object] = Counter()
        for post in posts:
            message = post.message
            said = (message.role, message.content, message.time or again or str(file))
            seen[said] += 1
            key = post.id or (said, seen[said])
            # The later copy may be edited or fuller, but only some payloads say who automated it.
            if key not in kept or not kept[key].message.automated:
                kept[key] = post
    return list(kept.values())
