"""Finds the details that have no form of their own, with a small learnt model.

`tagger/train.py` in the repository trains it, and docs/privacy.md says on what.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from itertools import accumulate, pairwise
from operator import itemgetter, or_
from typing import NamedTuple

import numpy as np

from shopcorpus.privacy import features
from shopcorpus.privacy.cues import ANY_TOPIC
from shopcorpus.privacy.language import language_of_text
from shopcorpus.privacy.memo import Memo
from shopcorpus.privacy.network import KINDS, WIDTH, Floats, network
from shopcorpus.privacy.text import Find
from shopcorpus.privacy.tokens import Character, Token, tokens

_LIKELY, _POSSIBLE = 0.35, 0.15
"""A detail needs one likely token, and takes in the possible ones beside it."""
_SURE = 0.8
"""What a detail needs in a text that has nothing but everyday words."""
_CODES = frozenset(KINDS.index(k) for k in ("phone", "bank_account", "card", "national_id"))
_TOLD = ANY_TOPIC | features.CAPITALISED
_TOKEN_BYTES = 4 * WIDTH
_MOST_TOKENS = 1200
"""In one pass. More would not fit the processor's cache."""
_EDGE = " \t\r\n,.;:\"'“”‘’«»「」『』，。、；：?？"
_EDGES = {"secret": _EDGE, "phone": _EDGE + "!*", "address": _EDGE + "!*-(（"}
_ANY_EDGE = _EDGE + "!*@#/-()（）[]<>=&"
_UNBROKEN = re.compile(r"[!#-&*+\--9=@-Z^-z]*")


class Context(NamedTuple):
    """What a message's place in its dialogue adds to its words. Topics are `cues.TOPICS`."""

    role: str
    asked: int = 0
    """The topics of the question just before it."""
    open: int = 0
    """Those of a question that other messages have answered since."""
    recent: int = 0
    """Those of the customer's last messages."""

    def features(self, language: str, signals: int, size: int) -> list[str]:
        topics = {"asked": self.asked, "open": self.open, "recent": self.recent}
        return features.of_context(self.role, language, size, signals, **topics)


class Reading:
    """A text as the network takes it. Give it `plain_numbers`."""

    __slots__ = ("_chunks", "finds", "language", "signals", "text")

    def __init__(self, text: str, usual: str) -> None:
        """`usual` is the language of its dialogue."""
        self.text = text
        self.finds: dict[Context, list[Find]] = {}
        """What `tag` has made of it in each context so far."""
        self._read(usual)
        if self.signals & features.FOREIGN and (own := language_of_text(text, usual)) != usual:
            self._read(own)

    def vectors(self) -> bytes:
        return b"".join(map(_VECTORS, self._chunks))

    def spans(self) -> list[tuple[int, int]]:
        spans, at = [], 0
        for _, _, inside, size in self._chunks:
            for start, end in inside:
                spans.append((at + start, at + end))
            at += size
        return spans

    def _read(self, language: str) -> None:
        self.language = language
        self._chunks = list(map(_memory(language).chunks.__getitem__, self.text.split(" ")))
        self.signals: int = reduce(or_, map(_SIGNALS, self._chunks))


def tag(jobs: Iterable[tuple[Reading, Context]]) -> None:
    """Give each reading its finds in that context."""
    batch: list[tuple[Reading, Context, bytes]] = []
    size = 0
    for reading, context in jobs:
        if context in reading.finds:
            continue
        reading.finds[context] = []
        batch.append((reading, context, vectors := reading.vectors()))
        if (size := size + len(vectors)) > _MOST_TOKENS * _TOKEN_BYTES:
            _tag(batch)
            batch, size = [], 0
    if size:
        _tag(batch)


def _tag(batch: list[tuple[Reading, Context, bytes]]) -> None:
    lengths = [len(vectors) // _TOKEN_BYTES for _, _, vectors in batch]
    contexts = [
        _CONTEXTS[context, reading.language, reading.signals & _TOLD, 1 << size.bit_length() >> 1]
        for (reading, context, _), size in zip(batch, lengths, strict=True)
    ]
    vectors = b"".join([vectors for _, _, vectors in batch])
    chances = network().chances(vectors, b"".join(contexts), lengths)[: len(KINDS)]
    personal = chances.sum(0)
    hits = np.flatnonzero(personal > _POSSIBLE)
    kinds = chances[:, hits].argmax(0)
    found = list(zip(hits.tolist(), kinds.tolist(), personal[hits].tolist(), strict=True))
    firsts = [0, *accumulate(lengths)]
    cuts = pairwise(hits.searchsorted(firsts).tolist())
    for (reading, context, _), first, (start, end) in zip(batch, firsts, cuts, strict=False):
        if start < end:
            reading.finds[context] = list(_details(reading, found[start:end], first))


def _details(reading: Reading, hits: list[tuple[int, int, float]], first: int) -> Iterator[Find]:
    """`hits` are tokens with their kinds and chances. `first` is the number of the text's first."""
    least = _LIKELY if reading.signals & features.DOUBT else _SURE
    likely = [run for run in _runs(hits) if run[3] >= least]
    spans, text, done = reading.spans() if likely else [], reading.text, 0
    for start, end, number, _ in likely:
        kind = KINDS[number]
        start, end = max(done, spans[start - first][0]), spans[end - 1 - first][1]
        if kind in ("secret", "username") and text[end - 1].isascii():
            # Half a password is still a leak.
            end += _unbroken(text[end : end + 60])
            start -= _unbroken(text[max(done, start - 60) : start][::-1].partition("=")[0])
        value, edge = text[start:end], _EDGES.get(kind, _ANY_EDGE)
        start, end = end - len(value.lstrip(edge)), start + len(value.rstrip(edge))
        if start < end:
            yield start, (done := end), kind


def _runs(hits: list[tuple[int, int, float]]) -> list[tuple[int, int, int, float]]:
    """Of tokens of one kind. A number's groups go together, and the surest says what it is."""
    runs: list[tuple[int, int, int, float]] = []
    for token, kind, chance in hits:
        start, end, old, best = runs[-1] if runs else (0, -1, 0, 0.0)
        if token == end and (kind == old or {kind, old} <= _CODES):
            runs[-1] = start, token + 1, old if best >= chance else kind, max(best, chance)
        else:
            runs.append((token, token + 1, kind, chance))
    return runs


def _unbroken(text: str) -> int:
    match = _UNBROKEN.match(text)
    return match.end() if match else 0


_Chunk = tuple[int, bytes, tuple[tuple[int, int], ...], int]
"""What lies between two spaces: its signals, its tokens' vectors and spans, and its length."""
_SIGNALS, _VECTORS = itemgetter(0), itemgetter(1)


class _Memory:
    """What has been worked out of one language's chunks, tokens and words."""

    def __init__(self, language: str) -> None:
        self._language = language
        self.chunks: Memo[str, _Chunk] = Memo(self._chunk, size=60_000)
        self._tokens: Memo[Token, tuple[int, bytes]] = Memo(self._token, size=60_000)
        self._words: Memo[str, tuple[int, Floats]] = Memo(self._word, size=60_000)

    def _chunk(self, chunk: str) -> _Chunk:
        signals, vectors, spans = 0, [], []
        for start, end, token in tokens(chunk, self._language):
            own, vector = self._tokens[token]
            signals |= own
            vectors.append(vector)
            spans.append((start, end))
        return signals, b"".join(vectors), tuple(spans), len(chunk) + 1

    def _token(self, token: Token) -> tuple[int, bytes]:
        if isinstance(token, Character):
            told, signals = features.of_character(token)
            return signals, network().vector(told).tobytes()
        signals, vector = self._words[token.text]
        return signals, (
            vector + _EDGE_VECTORS[features.of_edges(token.edges, token.text)]
        ).tobytes()

    def _word(self, word: str) -> tuple[int, Floats]:
        told, signals = features.of_word(word, self._language)
        return signals, network().vector(told)


_memory = cache(_Memory)
_EDGE_VECTORS: Memo[str, Floats] = Memo(lambda feature: network().vector([feature]))
_CONTEXTS: Memo[tuple[Context, str, int, int], bytes] = Memo(
    lambda key: network().vector(key[0].features(*key[1:])).tobytes(), size=30_000
)
