"""Rows that start and end together, through transformers' own `generate`. It runs any model."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from shopcorpus.llm.local.draft import Draft, write


class Together:
    def __init__(self, model: Any, tokens: int) -> None:
        """A batch holds up to this many tokens, padding included. A lone row always has room."""
        self._model, self._room = model, tokens
        self._drafts: list[Draft] = []
        self._longest = self._written = 0

    @property
    def status(self) -> str:
        return f"{self._written:,} tokens written"

    def unread(self, draft: Draft) -> int:
        return len(draft.prompt)

    def admit(self, draft: Draft, others: Iterable[Draft], tick: Callable[[], None]) -> bool:
        longest = max(len(draft.prompt) + draft.limit, self._longest if self._drafts else 0)
        if self._drafts and (
            draft.images or self._drafts[0].images or longest * (len(self._drafts) + 1) > self._room
        ):
            return False
        self._drafts.append(draft)
        self._longest = longest
        return True

    def drop(self, drafts: list[Draft]) -> None:
        self._drafts = [draft for draft in self._drafts if draft not in drafts]

    def step(self, tick: Callable[[], None]) -> None:
        """Write every row to its end."""
        if not (drafts := [draft for draft in self._drafts if not draft.ending]):
            self._drafts = []
            return
        device = self._model.device

        def choose(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            rows = [row for row, draft in enumerate(drafts) if not draft.ending]
            forced = torch.full_like(logits, -torch.inf)
            forced[rows, write([drafts[row] for row in rows], logits[rows])] = 0
            self._written += len(rows)
            tick()
            return forced

        def ended(*_: object, **__: object) -> torch.Tensor:
            return torch.tensor([bool(draft.ending) for draft in drafts], device=device)

        rows = [torch.tensor(draft.prompt + draft.tokens) for draft in drafts]
        ids, mask = (
            pad_sequence(each, batch_first=True, padding_side="left").to(device)
            for each in (rows, list(map(torch.ones_like, rows)))
        )
        self._model.generate(
            input_ids=ids,
            **{"attention_mask": mask} | {k: v.to(device) for k, v in drafts[0].images.items()},
            max_new_tokens=max(draft.limit for draft in drafts),
            do_sample=False,
            use_cache=True,
            repetition_penalty=1.0,  # Qwen's default would punish copying an id.
            pad_token_id=0,
            logits_processor=[choose],
            stopping_criteria=[ended],
        )
        self._drafts = []
