"""One choice while it is being written, token by token."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any, Literal

import torch
from llguidance import LLMatcher


@dataclass(eq=False)
class Draft:
    prompt: list[int]
    limit: int
    stops: Container[int]
    temperature: float
    random: Random
    """Its own, so that what else is in the batch does not change its draws."""
    grammar: LLMatcher | None
    logprobs: list[float] | None
    images: dict[str, Any] = field(default_factory=dict)
    """What the model takes beside the prompt's tokens."""
    tokens: list[int] = field(default_factory=list)
    ending: Literal["stop", "length", "error"] | None = None
    failure: str = ""

    def add(self, token: int, logprob: float) -> None:
        self.tokens.append(token)
        if self.logprobs is not None:
            self.logprobs.append(logprob)
        if token in self.stops:
            self.ending = "stop"
        elif self.grammar and not self.grammar.consume_token(token):
            cause = self.grammar.get_error().partition("\n")[0]
            self.ending, self.failure = "error", f"the schema could not be enforced: {cause}"
        elif len(self.tokens) == self.limit:
            self.ending = "length"


def write(drafts: Sequence[Draft], logits: torch.Tensor) -> list[int]:
    """Choose each one's next token, all at once, since a GPU would wait for every row."""
    logits = logits.float()
    allowed = logits.clone() if any(draft.grammar for draft in drafts) else logits
    for row, draft in enumerate(drafts):
        if draft.grammar:
            bias = torch.frombuffer(
                bytearray(draft.grammar.compute_logit_bias()), dtype=torch.uint8
            )
            allowed[row].masked_fill_(bias[: logits.shape[1]].to(logits.device) == 0, -torch.inf)
    best, chosen = allowed.max(1, keepdim=True)
    if rows := [row for row, draft in enumerate(drafts) if draft.temperature]:
        draws = [[drafts[row].temperature, drafts[row].random.random()] for row in rows]
        heat, draw = logits.new_tensor(draws, dtype=torch.float64).split(1, dim=1)
        ladder = ((allowed[rows] - best[rows]).double() / heat).exp().cumsum(1)
        chosen[rows] = torch.searchsorted(ladder, ladder[:, -1:] * draw, right=True)
    tokens: list[int] = chosen.flatten().tolist()
    logprobs = [0.0] * len(drafts)
    if any(draft.logprobs is not None for draft in drafts):  # Before temperature and schema.
        logprobs = (logits.gather(1, chosen)[:, 0] - logits.logsumexp(1)).tolist()
    for draft, token, logprob in zip(drafts, tokens, logprobs, strict=True):
        draft.add(token, logprob)
    return tokens
