"""Whether a candidate is to replace the incumbent, given how the two compare."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from shopcorpus.evaluation.comparison import holm, lower_bound
from shopcorpus.schemas.evaluation import Comparison

_REAL = "real dialogues"


class Ruling(NamedTuple):
    promote: bool
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class Contest:
    problems: Comparison
    environments: Mapping[str, Comparison] = field(default_factory=dict)
    dialogues: Comparison | None = None
    by_judge: bool = False
    """Whether a trusted judge scored the dialogues. If not, they can only count against."""
    changed: Sequence[str] = ()
    """What is no longer as the incumbent knew it."""

    def ruling(self, significance: float, margin: float) -> Ruling:
        passes, case = self._case(significance, margin)
        parts = {**self.environments, **({_REAL: self.dialogues} if self.dialogues else {})}
        # Among ten environments, one would often look worse by chance.
        adjusted = holm([part.p_worse for part in parts.values()])
        vetoes = [
            f"It is clearly worse on {name}: {_tally(part, p)}."
            for (name, part), p in zip(parts.items(), adjusted, strict=True)
            if p <= significance
        ]
        blind = [n for n, c in parts.items() if len(parts) * 0.5**c.difference.n > significance]
        caveats = [f"Too few cases to show even a total loss on: {', '.join(blind)}."] * bool(blind)
        reasons = (*vetoes, case) if vetoes else (case, "No part is clearly worse.")
        return Ruling(passes and not vetoes, (*reasons, *caveats))

    def _case(self, significance: float, margin: float) -> tuple[bool, str]:
        problems, real = self.problems, self.dialogues if self.by_judge else None
        # Two ways to show a gain share the chance of showing a false one.
        each = significance / 2 if real else significance
        tally = _tally(problems, problems.p_better)
        if problems.p_better <= each:
            return True, f"A significant gain on the problems: {tally}."
        worst = lower_bound(problems, significance)
        holds = worst > -margin
        loss = (
            f"a loss of {100 * margin:g} points is {'ruled out' if holds else 'not ruled out'} "
            f"(the difference is at least {100 * worst:+.1f})"
        )
        if real and real.p_better <= each:
            gain = f"A significant gain on {_REAL}: {_tally(real, real.p_better)}."
            return holds, f"{gain} On the problems, {loss}."
        if self.changed:
            return holds, f"The {' and the '.join(self.changed)} changed, and {loss}."
        return False, f"No significant gain: {tally}, where {each:g} or less is needed."


def _tally(found: Comparison, p: float) -> str:
    return f"it won {found.wins} and lost {found.losses} of {found.difference.n} (p = {p:.2g})"
