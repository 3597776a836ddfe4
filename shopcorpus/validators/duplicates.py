"""Finds the dialogues that repeat an earlier one.

MinHash proposes a few earlier dialogues for each; `Wording` then decides, word by word, because no
similarity score can tell "refunded" from "refused". Only signatures stay in memory: the text waits
in a temporary file.
"""

import tempfile
import unicodedata
from array import array
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import IO
from zlib import crc32

import msgspec
import numpy as np
from numpy.typing import NDArray
from rensa import RMinHash  # type: ignore[import-untyped]

from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.ids import Split, split_of
from shopcorpus.schemas.row import BuildReject
from shopcorpus.validators.wording import Sides, Wording, sides_of

# Two dialogues that share 60% of their shingles meet in some band 95 times in 100.
_BANDS, _ROWS = 12, 3
_HASHES = _BANDS * _ROWS
_MIN_AGREEMENT = 0.4
# Comparing only the likeliest few keeps a flood of templated dialogues linear.
_CANDIDATES = 3
_BATCH = 256

_SHINGLE = 8  # bytes, so that a shingle is one integer: two English words, three Chinese characters
_MIX = np.uint64(0x9E3779B97F4A7C15)
_NOT_WORD = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_NOT_DIGIT = bytes(byte for byte in range(256) if byte not in b"0123456789")


class _Entry(msgspec.Struct, array_like=True, gc=False):
    id: str
    source: str
    line: int | None
    customer_id: str | None
    sides: Sides
    verbatim: int
    """A hash of the text with its stand-ins still in. It holds only within one process."""

    @property
    def split(self) -> Split:
        return split_of(self.customer_id or self.id)


def find_duplicates(dialogues: Iterable[Dialogue]) -> Iterator[BuildReject]:
    """A reject for each dialogue that repeats an earlier one that is kept.

    A dialogue is judged only against those before it, so later ones never change its fate. One
    that resembles kept dialogues of two splits is dropped like any other, and both of those stay.
    """
    with tempfile.TemporaryFile() as file:
        index = _Index(file)
        stream = iter(dialogues)
        while batch := list(islice(stream, _BATCH)):
            index.add(batch)
        file.flush()
        for copy, original in _copies(index):
            yield _reject(index.entry(copy), index.entry(original))


def _copies(index: "_Index") -> Iterator[tuple[int, int]]:
    wording = lru_cache(1024)(lambda number: Wording(index.entry(number).sides))
    original_of: dict[int, int] = {}
    # In a flood from one template all signatures are alike, and only the facts single one out.
    by_facts: dict[bytes, int] = {}
    for number, twin, similar in index.candidates():
        kept = [original_of.get(other, other) for other in (twin, *similar) if other != number]
        if twin != number and index.entry(twin).sides == index.entry(number).sides:
            original: int | None = kept[0]
        else:
            mine = wording(number)
            kept.append(by_facts.setdefault(mine.facts, number))
            earlier = sorted(set(kept) - {number})
            original = next((other for other in earlier if mine.repeats(wording(other))), None)
            if original is not None and kept[-1] == number:
                by_facts[mine.facts] = original
        if original is not None:
            original_of[number] = original
            yield number, original


def _reject(copy: _Entry, original: _Entry) -> BuildReject:
    kind = "exact" if copy.verbatim == original.verbatim else "near"
    reason = f"{kind} duplicate of dialogue {original.id}"
    if copy.split != original.split:
        reason += f", which is in the {original.split} split"
    return BuildReject.of("duplicates", reason, copy.source, copy.line, row_id=copy.id)


class _Index:
    """Dialogues by their number in the stream."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._ends = array("Q", [0])
        self._keys: list[NDArray[np.uint64]] = []
        self._sketches: list[NDArray[np.uint8]] = []

    def add(self, dialogues: list[Dialogue]) -> None:
        skeletons = []
        for dialogue in dialogues:
            sides = sides_of(dialogue.messages)
            verbatim = hash(tuple([message.content for message in dialogue.messages]))
            entry = _Entry(
                dialogue.id, dialogue.source, dialogue.line, dialogue.customer_id, sides, verbatim
            )
            self._ends.append(self._ends[-1] + self._file.write(msgspec.msgpack.encode(entry)))
            skeletons.append(skeleton(" ".join(sides)))
        hashes = signatures(skeletons)
        # Dialogues whose numbers differ are never duplicates, so they need never meet.
        numbers = np.array([crc32(digits(s)) for s in skeletons], np.uint64)
        keys = numbers[:, None]
        for row in np.split(hashes, _ROWS, axis=1):
            keys = keys * _MIX + row
        whole = numbers << np.uint64(32) | np.array(list(map(crc32, skeletons)), np.uint64)
        self._keys.append(np.column_stack([whole, keys]))
        self._sketches.append(hashes.astype(np.uint8))

    def entry(self, number: int) -> _Entry:
        self._file.seek(self._ends[number])
        size = self._ends[number + 1] - self._ends[number]
        return msgspec.msgpack.decode(self._file.read(size), type=_Entry)

    def candidates(self) -> Iterator[tuple[int, int, list[int]]]:
        """In order, each dialogue that resembles an earlier one, with the first that has the same
        letters and digits (or itself) and the most similar others."""
        if not self._keys:
            return
        sketches = np.concatenate(self._sketches)
        columns = (np.concatenate([keys[:, n] for keys in self._keys]) for n in range(_BANDS + 1))
        twins, _ = _earlier_with_same_key(next(columns))
        others = np.column_stack([x for column in columns for x in _earlier_with_same_key(column)])
        for start in range(0, len(others), _BATCH):
            block = others[start : start + _BATCH]
            numbers = np.arange(start, start + len(block))
            agreement = (sketches[block] == sketches[numbers, None]).mean(axis=2)
            agreement[block == numbers[:, None]] = 0
            similar = agreement.max(axis=1) >= _MIN_AGREEMENT
            for row in np.flatnonzero(similar | (twins[numbers] != numbers)):
                ranked = sorted(set(zip(-agreement[row], block[row].tolist(), strict=True)))
                best = [other for score, other in ranked if -score >= _MIN_AGREEMENT]
                yield int(numbers[row]), int(twins[numbers[row]]), best[:_CANDIDATES]


def skeleton(text: str) -> bytes:
    """Without case, spaces and punctuation, which serves Chinese as well as English."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).casefold()
        for mark in "’“”。、–—":
            text = text.replace(mark, "")
    return text.encode().lower().translate(None, _NOT_WORD).ljust(_SHINGLE)


def digits(text: bytes) -> bytes:
    return text.translate(None, _NOT_DIGIT)


def signatures(skeletons: list[bytes]) -> NDArray[np.uint64]:
    """The MinHash of each one's overlapping shingles."""
    shingles = [np.ndarray(len(s) - _SHINGLE + 1, "<u8", s, strides=(1,)) for s in skeletons]
    offsets = np.cumsum([0, *map(len, shingles)], dtype=np.uint64)
    hashes = np.concatenate(shingles)
    hashes *= _MIX
    hashes ^= hashes >> np.uint64(32)
    matrix = RMinHash.digest_matrix_from_flat_token_hashes(hashes, offsets, _HASHES, 0)
    return np.array(matrix.to_rows(), np.uint64)


def _earlier_with_same_key(keys: NDArray[np.uint64]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """For each position, the first and the latest before it that hold its key, or else itself."""
    order = np.argsort(keys, kind="stable").astype(np.int32)
    opens = np.append(True, np.diff(keys[order]) != 0)
    first, latest = np.empty_like(order), np.empty_like(order)
    first[order] = order[opens][np.cumsum(opens) - 1]
    latest[order] = np.where(opens, order, np.roll(order, 1))
    return first, latest
