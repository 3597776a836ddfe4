"""Attention's keys and values: those of a running row, and those kept for later prompts.

A tensor of them has the shape (layer, key or value, head, token, width).
"""

import hashlib
from array import array
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass

import torch

BLOCK = 16
"""Tokens are remembered this many at a time."""


@dataclass(eq=False)
class Past:
    """What the model has read of one sequence. A start that rows share is held once, as a stem."""

    tokens: list[int]
    stem: "Past | None"
    own: torch.Tensor

    @property
    def start(self) -> int:
        """The position of the first token in `own`."""
        return len(self.stem.tokens) if self.stem else 0

    @property
    def filled(self) -> int:
        return len(self.tokens) - self.start


class Prefixes:
    """Blocks of tokens that were read before, each found by the hash of all up to its end."""

    def __init__(self, blocks: int) -> None:
        self._capacity = blocks
        self._blocks: OrderedDict[bytes, torch.Tensor] = OrderedDict()

    def known(self, tokens: list[int]) -> int:
        """How many of the first tokens need no reading."""
        count = 0
        for key in _keys(tokens):
            if key not in self._blocks:
                break
            count += BLOCK
        return count

    def recall(self, past: Past, tokens: list[int]) -> None:
        """Carry a past that has only its stem as far into `tokens` as is remembered."""
        for key in list(_keys(tokens))[past.start // BLOCK :]:
            if (block := self._blocks.get(key)) is None:
                break
            past.own[:, :, :, past.filled : past.filled + BLOCK] = block
            past.tokens += tokens[len(past.tokens) : len(past.tokens) + BLOCK]

    def remember(self, past: Past) -> None:
        # Last block first, so that a sequence is forgotten from its end and its start stays useful.
        for index, key in reversed(list(enumerate(_keys(past.tokens)))[: self._capacity]):
            if key in self._blocks:
                self._blocks.move_to_end(key)
                continue
            holder = past.stem if past.stem and index * BLOCK < past.start else past
            at = index * BLOCK - holder.start
            self._blocks[key] = holder.own[:, :, :, at : at + BLOCK].clone()
            if len(self._blocks) > self._capacity:
                self._blocks.popitem(last=False)


def _keys(tokens: list[int]) -> Iterator[bytes]:
    digest = hashlib.blake2b(digest_size=16)
    for end in range(BLOCK, len(tokens) + 1, BLOCK):
        digest.update(array("q", tokens[end - BLOCK : end]))
        yield digest.digest()
