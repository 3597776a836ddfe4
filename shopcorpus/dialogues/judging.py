"""A judge's part in one build: the turns that it rewards, and the report on it."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from shopcorpus.dialogues.agreement import Agreement, Consistency, agreement, consistency
from shopcorpus.dialogues.judge import Case, Judge, Verdict
from shopcorpus.dialogues.rewards import overall
from shopcorpus.schemas.corpus import Example
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.row import Record

_REFERENCES = {"label": "human labels", "verifier": "the verifier"}


class JudgeReport(Record, frozen=True):
    model: str
    good: int
    bad: int
    undecided: int
    consistency: Consistency | None
    agreement: dict[str, Agreement]
    """By the source of the labels."""

    def lines(self) -> list[str]:
        lines = [f"Judge: {self.good:,} good, {self.bad:,} bad, {self.undecided:,} undecided."]
        if same := self.consistency:
            lines.append(f"Its samples agree {same.share:.0%} ({same.by_chance:.0%} by chance).")
        for source, found in self.agreement.items():
            line = (
                f"It agrees with {_REFERENCES[source]} on {found.share:.0%} of {found.turns} turns"
            )
            if found.interval:
                low, high = found.interval
                line += f", kappa {found.kappa:.2f} (95%: {low:.2f} to {high:.2f})"
            lines.append(f"{line}.")
        return lines

    @property
    def warnings(self) -> list[str]:
        found = [
            f"The judge's agreement with {_REFERENCES[source]} may be no better than chance. "
            "Use a stronger model or more labels, or clear logs.judge."
            for source, measured in self.agreement.items()
            if measured.is_near_chance
        ]
        if not any(measured.interval for measured in self.agreement.values()):
            found.append(
                "The judge's agreement is unmeasured. "
                "Label some good and some bad turns with `shopcorpus labels import`."
            )
        if self.consistency is None:
            found.append("The judge's self-consistency is unmeasured: no turn got two verdicts.")
        elif self.consistency.is_near_chance:
            found.append("The judge's samples agree no more on one turn than on different turns.")
        return found


class Judging:
    def __init__(self, judge: Judge, checks: int = 50) -> None:
        """`checks` good turns and as many bad ones, from each source of labels, test the judge."""
        self._judge, self._most_checks = judge, checks
        self._given: Counter[bool | None] = Counter()
        self._tallies: Counter[tuple[int, int]] = Counter()
        self._checks: dict[tuple[str, bool], dict[str, Case]] = {}

    def label(self, examples: Sequence[Example]) -> list[Example]:
        """The examples, with a verdict on each trained turn of a log that has no better source."""
        self.check(examples)
        places = [
            (number, position)
            for number, example in enumerate(examples)
            for position, message in enumerate(example.messages)
            if example.is_logged and message.train and message.reward_source in (None, "assumed")
        ]
        verdicts = self._judge.verdicts([_case(examples[number], at) for number, at in places])
        self._given.update(verdict.good for verdict in verdicts)
        self._tallies.update(map(_tally, verdicts))
        judged = list(examples)
        for (number, at), verdict in zip(places, verdicts, strict=True):
            if verdict.good is not None:
                turns = list(judged[number].messages)
                turns[at] = replace(turns[at], reward=float(verdict.good), reward_source="judge")
                model = judged[number].model or self._judge.identity
                changes = {"reward": overall(turns), "model": model}
                judged[number] = replace(judged[number], messages=tuple(turns), **changes)
        return judged

    def check(self, examples: Iterable[Example]) -> None:
        """Offer turns that a person or a verifier labelled. The sample ignores their order."""
        for example in examples:
            for position, message in enumerate(example.messages):
                if message.reward_source in _REFERENCES and message.reward is not None:
                    kind = (str(message.reward_source), message.reward == 1)
                    kept = self._checks.setdefault(kind, {})
                    kept[stable_id(example.id, position)] = _case(example, position)
                    if len(kept) > self._most_checks:
                        del kept[max(kept)]

    def report(self) -> JudgeReport:
        """This asks the judge about the sample."""
        pairs: dict[str, list[tuple[bool, bool]]] = {}
        tallies = self._tallies.copy()
        for (source, label), cases in sorted(self._checks.items()):
            verdicts = self._judge.verdicts([cases[key] for key in sorted(cases)])
            tallies.update(map(_tally, verdicts))
            decided = [(label, verdict.good) for verdict in verdicts if verdict.good is not None]
            pairs.setdefault(source, []).extend(decided)
        return JudgeReport(
            model=self._judge.identity,
            good=self._given[True],
            bad=self._given[False],
            undecided=self._given[None],
            consistency=consistency(tallies),
            agreement={s: found for s, listed in pairs.items() if (found := agreement(listed))},
        )


def _case(example: Example, position: int) -> Case:
    owner = example.customer_id or example.dialogue_id
    return Case(example.messages[:position], example.messages[position], (owner,) if owner else ())


def _tally(verdict: Verdict) -> tuple[int, int]:
    return verdict.votes.count(True), verdict.votes.count(False)
