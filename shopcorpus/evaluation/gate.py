"""Whether a candidate is to replace the incumbent, given how the two compare."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from shopcorpus.evaluation.comparison import holm, lower_bound
from shopcorpus.evaluation.steps import ALL, BY_NAME, REPLIES
from shopcorpus.schemas.evaluation import Comparison

_REAL = "real dialogues"
_FIRST_REPLIES = 0.5
"""The share of logged replies that a first model must answer in words, not with a call."""


class Ruling(NamedTuple):
    promote: bool
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class Contest:
    problems: Comparison | None
    """None if there are only real dialogues."""
    environments: Mapping[str, Comparison] = field(default_factory=dict)
    dialogues: Comparison | None = None
    by_judge: bool = False
    """Whether a trusted judge scored the dialogues. If not, they can only count against."""
    changed: Sequence[str] = ()
    """What is no longer as the incumbent knew it."""
    steps: Mapping[str, Comparison] = field(default_factory=dict)
    """On matching the logs, by figure."""
    is_first: bool = False
    """Whether the rival is the built-in agent that never calls a tool."""

    def ruling(self, significance: float, margin: float) -> Ruling:
        if self.problems:
            passes, case = self._case(self.problems, significance, margin)
        elif self.is_first:
            passes, case = self._first_case(significance)
        else:
            passes, case = self._steps_case(significance, margin)
        parts = {**self.environments, **({_REAL: self.dialogues} if self.dialogues else {})}
        # Among ten environments, one would often look worse by chance.
        adjusted = holm([part.p_worse for part in parts.values()])
        vetoes = [
            f"It is clearly worse on {name}: {_tally(part, p)}."
            for (name, part), p in zip(parts.items(), adjusted, strict=True)
            if p <= significance
        ]
        vetoes += self._falls(significance, margin)
        blind = [*_blind(parts, significance), *_blind(self._figures, significance)]
        caveats = [f"Too few cases to show even a total loss on: {', '.join(blind)}."] * bool(blind)
        reasons = (*vetoes, case) if vetoes else (case, "No part is clearly worse.")
        return Ruling(passes and not vetoes, (*reasons, *caveats))

    @property
    def _figures(self) -> dict[str, Comparison]:
        """Those that must not fall. No model could keep up with one that never calls a tool."""
        return {} if self.is_first else {n: c for n, c in self.steps.items() if n != ALL}

    def _falls(self, significance: float, margin: float) -> list[str]:
        adjusted = holm([found.p_worse for found in self._figures.values()])
        return [
            f"It matches the logs less on {name}, by {-100 * found.difference.value:.1f} points: "
            f"{_tally(found, p)}."
            for (name, found), p in zip(self._figures.items(), adjusted, strict=True)
            if p <= significance and found.difference.value < -margin
        ]

    def _first_case(self, significance: float) -> tuple[bool, str]:
        calls, replies = self.steps.get(BY_NAME), self.steps.get(REPLIES)
        if replies and replies.ours < _FIRST_REPLIES:
            return False, f"It answers in words at only {replies.ours:.0%} of the logged replies."
        if calls is None:
            return True, "The logs have no calls, and it answers in words."
        tally = _tally(calls, calls.p_better)
        if calls.p_better <= significance:
            return True, f"It makes logged calls, by name: {tally}."
        return False, f"Too few logged calls: {tally}, where {significance:g} or less is needed."

    def _steps_case(self, significance: float, margin: float) -> tuple[bool, str]:
        overall = self.steps[ALL]
        is_level = all(found.difference.value >= -margin for found in self._figures.values())
        if overall.p_better <= significance and is_level:
            tally = _tally(overall, overall.p_better)
            return True, f"A significant gain in matching the logs: {tally}."
        bounds = {name: lower_bound(found, significance) for name, found in self._figures.items()}
        name = min(bounds, key=bounds.__getitem__)
        holds, loss = _loss(bounds[name], margin)
        where = "every figure" if holds else name
        return holds, f"No clear gain in matching the logs, and on {where} {loss}."

    def _case(self, problems: Comparison, significance: float, margin: float) -> tuple[bool, str]:
        real = self.dialogues if self.by_judge else None
        # Two ways to show a gain share the chance of showing a false one.
        each = significance / 2 if real else significance
        tally = _tally(problems, problems.p_better)
        if problems.p_better <= each:
            return True, f"A significant gain on the problems: {tally}."
        holds, loss = _loss(lower_bound(problems, significance), margin)
        if real and real.p_better <= each:
            gain = f"A significant gain on {_REAL}: {_tally(real, real.p_better)}."
            return holds, f"{gain} On the problems, {loss}."
        if self.changed:
            return holds, f"The {' and the '.join(self.changed)} changed, and {loss}."
        return False, f"No significant gain: {tally}, where {each:g} or less is needed."


def _blind(parts: Mapping[str, Comparison], significance: float) -> list[str]:
    return [n for n, c in parts.items() if len(parts) * 0.5**c.difference.n > significance]


def _loss(worst: float, margin: float) -> tuple[bool, str]:
    """Whether a loss of the margin is ruled out, and the words for it."""
    holds = worst > -margin
    return holds, (
        f"a loss of {100 * margin:g} points is {'ruled out' if holds else 'not ruled out'} "
        f"(the difference is at least {100 * worst:+.1f})"
    )


def _tally(found: Comparison, p: float) -> str:
    return f"it won {found.wins} and lost {found.losses} of {found.difference.n} (p = {p:.2g})"
