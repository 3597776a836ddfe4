"""One choice while it is being written, token by token."""

from collections.abc import Container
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

    def write(self, logits: torch.Tensor) -> int:
        """Choose the next token."""
        logits = logits.float()
        token = self._choose(self._allowed(logits))
        self.tokens.append(token)
        if self.logprobs is not None:  # The model's own, before temperature and schema.
            self.logprobs.append(float(logits[token] - logits.logsumexp(0)))
        if token in self.stops:
            self.ending = "stop"
        elif self.grammar and not self.grammar.consume_token(token):
            cause = self.grammar.get_error().partition("\n")[0]
            self.ending, self.failure = "error", f"the schema could not be enforced: {cause}"
        elif len(self.tokens) == self.limit:
            self.ending = "length"
        return token

    def _allowed(self, logits: torch.Tensor) -> torch.Tensor:
        if self.grammar is None:
            return logits
        allowed = torch.frombuffer(bytearray(self.grammar.compute_logit_bias()), dtype=torch.uint8)
        return logits.masked_fill(allowed[: len(logits)].to(logits.device) == 0, -torch.inf)

    def _choose(self, logits: torch.Tensor) -> int:
        if not self.temperature:
            return int(logits.argmax())
        ladder = ((logits - logits.max()).double() / self.temperature).exp().cumsum(0)
        return int(torch.searchsorted(ladder, ladder[-1] * self.random.random(), right=True))
