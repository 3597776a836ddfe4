"""Trains the redactor's tagger on the labelled chats, and writes its weights into the package.

    python tagger/train.py [FILE ...] [--hold-out 10] [--to FILE]

It needs the `train` extra.
"""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from labelled import Chat, Turn, read
from torch import nn
from varying import Varier

from shopcorpus.privacy import features, network
from shopcorpus.privacy.fields import UNTOLD, fields, looks_like_json, topics_of_key
from shopcorpus.privacy.finder import Thread
from shopcorpus.privacy.network import CLASSES, KINDS, REACHES, WIDTH
from shopcorpus.privacy.rules import claim_forms, is_doubtful
from shopcorpus.privacy.tagger import Context
from shopcorpus.privacy.text import MASK, Text
from shopcorpus.privacy.tokens import Character, Token, plain_numbers, tokens

HERE = Path(__file__).parent
IGNORED = -100
# Features that name a value let the network learn chats by heart, and no list has every name. So
# each of these groups is often withheld from a token, and any one feature now and then.
SPECIFIC, LISTED = ("word ", "start ", "end ", "char ", "shape ", "part "), "list "
GROUP_WITHHELD, WITHHELD = torch.tensor([0.0, 0.2, 0.1]), torch.tensor([0.05, 0.25, 0.1])
LEAST_CHATS = 3
BATCH_TOKENS = 1500

Told = tuple[str, ...]


class Example(NamedTuple):
    tokens: list[int]
    context: int
    labels: list[int]


class Table(dict[Told, int]):
    """Numbers each distinct set of features."""

    def __missing__(self, told: Told) -> int:
        self[told] = len(self)
        return self[told]


@lru_cache(200_000)
def _described(token: Token, language: str) -> tuple[Told, int]:
    if isinstance(token, Character):
        told, signals = features.of_character(token)
        return tuple(told), signals
    told, signals = features.of_word(token.text, language)
    return (*told, features.of_edges(token.edges, token.text)), signals


@lru_cache(200_000)
def _chunk(chunk: str, language: str) -> list[tuple[int, int, Told, int]]:
    return [(start, end, *_described(t, language)) for start, end, t in tokens(chunk, language)]


def examples(chat: Chat, table: Table) -> Iterator[Example]:
    """Each doubtful message as the tagger will meet it, with its sure forms masked."""
    thread = Thread()
    for content, kinds, role, topics in (text for turn in chat.turns for text in _texts(turn)):
        claim_forms(text := Text.of(content))
        numbers, labels, signals, at = [], [], 0, 0
        for chunk in plain_numbers(text.rest).split(" "):
            for start, end, told, own in _chunk(chunk, chat.language):
                numbers.append(table[told])
                labels.append(
                    IGNORED if chunk[start] == MASK else min(kinds[at + start : at + end])
                )
                signals |= own
            at += len(chunk) + 1
        context = Context("user", topics) if topics else thread.context(role, signals)
        if numbers and is_doubtful(signals, context):
            told = tuple(context.features(chat.language, signals, len(numbers)))
            yield Example(numbers, table[told], labels)


def _texts(turn: Turn) -> Iterator[tuple[str, list[int], str, int]]:
    """Each with its characters' classes, its role and its key's topics. JSON is read by value."""
    named = (p.kind if p.kind in CLASSES else "other" for p in turn.pieces for _ in p.text)
    text, kinds = turn.text, list(map(CLASSES.index, named))
    if not looks_like_json(text):
        yield text, kinds, turn.role, 0
        return
    for start, end, value, kind, _, key in fields(text):
        topics = 0 if kind else topics_of_key(key)
        if kind in UNTOLD and (topics or not value.isdigit()):
            yield text[start:end], kinds[start:end], "tool", topics


def vocabulary(chats: Sequence[Chat], table: Table) -> list[str]:
    """General features, and the specific ones that several chats have."""
    own, seen = Table(), Counter[str]()
    numbered = [{token for e in examples(chat, own) for token in e.tokens} for chat in chats]
    told = list(own)
    for numbers in numbered:
        seen.update({feature for token in numbers for feature in told[token]})
    spread = Counter(feature for each in table for feature in each)
    return sorted(
        feature
        for feature, sets in spread.items()
        if seen[feature] >= LEAST_CHATS or (sets >= 60 and not feature.startswith("word "))
    )


class Model(nn.Module):
    """What `network.Network` computes, before rounding."""

    def __init__(self, known: list[str], table: Table) -> None:
        super().__init__()
        rows = {feature: row for row, feature in enumerate(known, 1)}
        listed = [[rows[feature] for feature in told if feature in rows][:40] for told in table]
        self.told = torch.tensor([row + [0] * (40 - len(row)) for row in listed], dtype=torch.int32)
        groups = [1 if f.startswith(SPECIFIC) else 2 * f.startswith(LISTED) for f in known]
        self.groups = torch.tensor([0, *groups])
        self.withheld = WITHHELD[self.groups]
        self.withheld[0] = 1
        self.vectors = nn.EmbeddingBag(len(known) + 1, WIDTH, mode="sum")
        nn.init.normal_(self.vectors.weight, std=0.05)
        self.layers = nn.ModuleList(nn.Linear(3 * WIDTH, WIDTH) for _ in REACHES)
        self.last = nn.Linear(WIDTH, len(CLASSES))

    def forward(self, batch: Sequence[Example]) -> torch.Tensor:
        lengths = [len(example.tokens) for example in batch]
        words = self._summed([token for example in batch for token in example.tokens])
        contexts = self._summed([example.context for example in batch])
        state = words + contexts.repeat_interleave(torch.tensor(lengths), 0)
        for layer, near in zip(self.layers, network.neighbours(lengths), strict=True):
            read = torch.cat([self._thinned(state), state.new_zeros(1, WIDTH)])
            read = read.index_select(0, torch.from_numpy(near).flatten())
            state = state + layer(read.view(len(state), -1)).relu()
        return self.last(self._thinned(state))

    def _thinned(self, state: torch.Tensor) -> torch.Tensor:
        return state * (torch.rand_like(state) > 0.1) / 0.9

    def _summed(self, numbers: list[int]) -> torch.Tensor:
        told = self.told[torch.tensor(numbers)].long()
        kept = torch.rand(told.shape) >= self.withheld[told]
        kept &= (torch.rand(len(told), 3) >= GROUP_WITHHELD).gather(1, self.groups[told])
        sizes, rows = kept.sum(1), told[kept]
        return self.vectors(rows, sizes.cumsum(0) - sizes)

    def save(self, known: list[str], path: Path) -> None:
        def whole(values: torch.Tensor, scale: float, kind: type) -> np.ndarray:
            limits = np.iinfo(kind)
            return (
                (values.detach() * scale).round().clamp(limits.min, limits.max).numpy().astype(kind)
            )

        # In use no feature is withheld, so each counts for as much as it did on average.
        vectors = (self.vectors.weight * (1 - self.withheld[:, None]))[1:]
        arrays = {
            "features": np.frombuffer("\t".join(known).encode(), np.uint8),
            "vectors": whole(vectors, network.ACTIVATION_SCALE, np.int8),
        }
        for number, layer in enumerate([*self.layers, self.last]):
            arrays[f"weights{number}"] = whole(layer.weight.T, network.WEIGHT_SCALE, np.int16)
            arrays[f"bias{number}"] = whole(layer.bias, network.ACTIVATION_SCALE, np.int16)
        np.savez_compressed(path, **arrays)


def batches(rounds: list[list[Example]], epochs: int, rng: Random) -> Iterator[list[Example]]:
    for epoch in range(epochs):
        batch, size, shuffled = [], 0, rounds[epoch % len(rounds)]
        for example in rng.sample(shuffled, len(shuffled)):
            batch.append(example)
            if (size := size + len(example.tokens)) > BATCH_TOKENS:
                yield batch
                batch, size = [], 0


def train(chats: list[Chat], variants: int, epochs: int, seed: int, path: Path) -> None:
    torch.manual_seed(seed)
    varier, table = Varier(chats, seed), Table()
    rounds = [
        [e for chat in chats for e in examples(varier.vary(chat) if number else chat, table)]
        for number in range(variants)
    ]
    known = vocabulary(chats, table)
    model, steps = Model(known, table), list(batches(rounds, epochs, Random(seed)))
    print(f"{len(chats):,} chats, {len(known):,} features, {len(steps):,} steps", flush=True)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, len(steps), pct_start=0.1)
    for step, batch in enumerate(steps, 1):
        labels = torch.tensor([label for example in batch for label in example.labels])
        chances = model(batch).log_softmax(1)
        # Whether a token is personal at all matters more than its class.
        sides = torch.stack([c.logsumexp(1) for c in chances.tensor_split([len(KINDS)], 1)], 1)
        side = torch.where(labels == IGNORED, IGNORED, (labels >= len(KINDS)).long())
        loss = nn.functional.cross_entropy(chances, labels, label_smoothing=0.01)
        loss += nn.functional.nll_loss(sides, side)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 500 == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)
    model.save(known, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("chats", type=Path, nargs="*", default=sorted(HERE.glob("chats/*.txt")))
    parser.add_argument("--hold-out", type=int, default=0, help="leave out every Nth chat")
    parser.add_argument("--variants", type=int, default=16, help="of each chat")
    parser.add_argument("--epochs", type=int, default=32)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--to", type=Path, default=network.FILE)
    options = parser.parse_args()
    chats = [
        chat
        for path in options.chats
        for number, chat in enumerate(read(path))
        if not options.hold_out or number % options.hold_out
    ]
    train(chats, options.variants, options.epochs, options.seed, options.to)


if __name__ == "__main__":
    main()
