"""Continuous batching on a CPU: a row joins when there is room, and leaves when it has finished."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import torch

from shopcorpus.llm.local import attention
from shopcorpus.llm.local.draft import Draft, write
from shopcorpus.llm.local.memory import BLOCK, Past, Prefixes

_MOST_ROWS = 64
_CHUNK = 256
"""Tokens of a prompt that are read at once."""
_SHORTEST_STEM = 256


class Batch:
    def __init__(self, model: Any, memory: int) -> None:
        """Half of `memory` is for the running rows, and half for what was read before."""
        model.set_attn_implementation(attention.NAME)
        self._model = model
        config = model.config
        width = getattr(config, "head_dim", 0) or config.hidden_size // config.num_attention_heads
        self._shape = config.num_hidden_layers, 2, config.num_key_value_heads, width
        self._room = memory // 2 // self._empty(1).nbytes
        self._prefixes = Prefixes(self._room // BLOCK)
        self._rows: dict[Draft, Past] = {}
        self.read = self.written = 0

    @property
    def status(self) -> str:
        return f"{self.read:,} tokens read, {self.written:,} written"

    def unread(self, draft: Draft) -> int:
        return len(draft.prompt) - self._prefixes.known(draft.prompt)

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def admit(self, draft: Draft, others: Iterable[Draft], tick: Callable[[], None]) -> bool:
        """Read its prompt, if there is room. A lone row always has room."""
        if len(self._rows) == _MOST_ROWS:
            return False
        prompt = draft.prompt[:-1]  # The last token is left to `step`, which needs its logits.
        stems = {past.stem for past in self._rows.values() if past.stem}
        fitting = (stem for stem in stems if stem.tokens == prompt[: len(stem.tokens)])
        stem = max(fitting, key=lambda stem: len(stem.tokens), default=None)
        needed = len(prompt) + draft.limit - (len(stem.tokens) if stem else 0)
        used = sum(past.own.shape[3] for past in (*stems, *self._rows.values()))
        if self._rows and used + needed > self._room:
            return False
        if not stem and (shared := _shared(prompt, (o for o in others if o is not draft))):
            stem = self._read(prompt[:shared], None, 0, tick)
        self._rows[draft] = self._read(prompt, stem, draft.limit, tick)
        return True

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def step(self, tick: Callable[[], None]) -> None:
        """One more token for each row."""
        if not self._rows:
            return
        drafts = sorted(self._rows, key=lambda draft: id(self._rows[draft].stem))
        pasts = [self._rows[draft] for draft in drafts]
        last = [(draft.tokens or draft.prompt)[-1] for draft in drafts]
        logits = self._forward(self._model, last, [len(p.tokens) for p in pasts], pasts).logits[0]
        write(drafts, logits)
        for draft, past, token in zip(drafts, pasts, last, strict=True):
            past.tokens.append(token)
            if draft.ending:
                self._prefixes.remember(self._rows.pop(draft))
        self.written += len(drafts)
        tick()

    def drop(self, drafts: list[Draft]) -> None:
        for draft in drafts:
            self._rows.pop(draft, None)

    def _read(
        self, tokens: list[int], stem: Past | None, spare: int, tick: Callable[[], None]
    ) -> Past:
        begun = list(stem.tokens) if stem else []
        past = Past(begun, stem, self._empty(len(tokens) - len(begun) + spare))
        self._prefixes.recall(past, tokens)
        for start in range(len(past.tokens), len(tokens), _CHUNK):
            chunk = tokens[start : start + _CHUNK]
            self._forward(self._model.base_model, chunk, range(start, start + len(chunk)), [past])
            past.tokens += chunk
            self.read += len(chunk)
            tick()
        self._prefixes.remember(past)
        return past

    def _forward(
        self, module: Any, tokens: list[int], positions: Iterable[int], pasts: list[Past]
    ) -> Any:
        ids, places = torch.tensor([[tokens], [list(positions)]], device=self._model.device)
        return module(input_ids=ids, position_ids=places, use_cache=False, pasts=pasts)

    def _empty(self, tokens: int) -> torch.Tensor:
        *outer, width = self._shape
        model = self._model
        return torch.empty((*outer, tokens, width), dtype=model.dtype, device=model.device)


def _shared(prompt: list[int], others: Iterable[Draft]) -> int:
    """The length of the start that saves the most if the rows next in line share it; or 0."""
    common = (_common(prompt, other.prompt) for other in islice(others, _MOST_ROWS))
    lengths = sorted((length // BLOCK * BLOCK for length in common), reverse=True)
    savings = [(n * rows, n) for rows, n in enumerate(lengths, 1) if n >= _SHORTEST_STEM]
    return max(savings, default=(0, 0))[1]


def _common(one: list[int], other: list[int]) -> int:
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
