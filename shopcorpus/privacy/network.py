"""The tagger's network: a sum of features for each token, then layers that look ever further.

Activations are whole numbers and weights are multiples of 1/256, so every sum is exact in
float32. A text therefore gets the same verdict on any processor, whatever it is batched with.
"""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

Floats = NDArray[np.float32]

KINDS = (
    *("name", "username", "email", "address", "postal_code"),
    *("birth_date", "secret", "phone", "bank_account", "card", "national_id"),
)
CLASSES = (*KINDS, "other", "thing", "place", "reference", "date")
"""What is not personal has classes too, since telling those apart teaches the network more."""

WIDTH = 64
REACHES = (1, 2, 4, 8)
"""How many tokens to either side each layer looks."""
ACTIVATION_SCALE, WEIGHT_SCALE = 32, 256
FILE = Path(__file__).with_name("tagger.npz")


class Network:
    def __init__(self, path: Path = FILE) -> None:
        with np.load(path) as saved:
            features = saved["features"].tobytes().decode().split("\t")
            self._rows = {feature: row for row, feature in enumerate(features)}
            self._vectors = saved["vectors"].astype(np.float32)
            self._layers = [
                (
                    saved[f"weights{n}"].astype(np.float32) / WEIGHT_SCALE,
                    saved[f"bias{n}"].astype(np.float32),
                )
                for n in range(len(REACHES) + 1)
            ]
        self._threads = ThreadpoolController().select(user_api="blas")

    def vector(self, features: Iterable[str]) -> Floats:
        """The sum over those that it knows."""
        rows = [row for row in map(self._rows.get, features) if row is not None]
        summed: Floats = np.add.reduce(self._vectors.take(rows, 0))
        return summed

    def chances(self, tokens: bytes, contexts: bytes, lengths: list[int]) -> Floats:
        """A row for each class, and a column for each token of texts that are laid end to end."""
        size = sum(lengths)
        state = np.zeros((size + 1, WIDTH), np.float32)  # The last row is what lies beyond a text.
        inner = state[:size]
        np.add(_matrix(tokens), _matrix(contexts).repeat(lengths, 0), out=inner)
        # Other threads would only spin, on products this small.
        with self._threads.limit(limits=1):
            for (weights, bias), near in zip(self._layers, neighbours(lengths), strict=False):
                change = state.take(near, 0, mode="clip").reshape(size, -1) @ weights
                change += bias
                inner += np.rint(np.maximum(change, 0, out=change), out=change)
            weights, bias = self._layers[-1]
            scores = (weights.T @ inner.T + bias[:, None]) / ACTIVATION_SCALE
        odds: Floats = np.exp(np.maximum(scores - scores.max(0), -30))
        odds /= odds.sum(0)
        return odds


_STEPS = np.array([[[-reach, 0, reach]] for reach in REACHES])


def neighbours(lengths: list[int]) -> NDArray[np.int64]:
    """For each layer and token, the three rows that it reads. Past a text is one more row."""
    ends = np.cumsum(lengths)
    last, first = ends.repeat(lengths)[:, None], (ends - lengths).repeat(lengths)[:, None]
    near = np.arange(ends[-1])[:, None] + _STEPS
    rows: NDArray[np.int64] = np.where((first <= near) & (near < last), near, ends[-1])
    return rows


@cache
def network() -> Network:
    return Network()


def _matrix(data: bytes) -> Floats:
    return np.frombuffer(data, np.float32).reshape(-1, WIDTH)
