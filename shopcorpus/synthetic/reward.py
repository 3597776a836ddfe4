"""Scoring an episode: Ecom-RLVE's reward, Mix-ECom's three scores, and the rules it broke."""

from collections.abc import Iterator
from statistics import fmean

from shopcorpus.schemas.row import Record
from shopcorpus.shop.compare import differences
from shopcorpus.shop.rules import Violation, violations
from shopcorpus.synthetic.attempt import Attempt
from shopcorpus.synthetic.goal import Goal, Outcome
from shopcorpus.synthetic.grounds import inventions
from shopcorpus.synthetic.reading import mentions


class Score(Record, kw_only=True, frozen=True):
    passed: bool
    total: float
    task: float
    efficiency: float
    hallucination: float
    key_answer: bool
    database: bool
    combined: bool
    violations: tuple[Violation, ...]
    differences: tuple[str, ...]
    """How the final state is not the expected one."""


def score(attempt: Attempt) -> Score:
    scenario, subjects = attempt.scenario, attempt.customer.subjects
    outcomes = list(_outcomes(attempt))
    answers = [goal.answer(outcome) for goal, outcome in outcomes]
    wrong = differences(scenario.expected, attempt.state, ignore=("reason", "hand_off_reason"))
    requests = [request for goal, _ in outcomes for request in goal.requests()]
    said = "\n".join(outcome.said for goal, outcome in outcomes if goal.requests())
    broken = violations(
        scenario.terms, scenario.start, attempt.executed(), scenario.world.toolbox, requests, said
    )
    marks = [
        fmean(
            [mark for mark in (answer, goal.work(attempt.state)) if mark is not None] or [not wrong]
        )
        for answer, (goal, _) in zip(answers, outcomes, strict=True)
    ]
    # A goal that never came up counts as failed. Nothing is earned by breaking a rule, and a wrong
    # ending is never worth more than half.
    task = 0.0 if broken else min(sum(marks) / len(scenario.goals), 0.5 if wrong else 1.0)
    key_answer = len(subjects) == len(scenario.goals) and all(a in (None, 1) for a in answers)
    budget = scenario.difficulty.turn_budget * len(subjects)
    efficiency = 1 - sum(subject.wasted for subject in subjects) / budget
    hallucination = _invented_share(attempt, outcomes)
    valid = attempt.ending == "customer left"
    return Score(
        passed=valid and task == 1 and hallucination == 0,
        total=round(0.75 * task + 0.15 * efficiency - 0.10 * hallucination, 6) if valid else -1.0,
        task=task,
        efficiency=efficiency,
        hallucination=hallucination,
        key_answer=key_answer,
        database=not wrong,
        combined=key_answer and not wrong,
        violations=tuple(broken),
        differences=tuple(map(str, wrong)),
    )


def _outcomes(attempt: Attempt) -> Iterator[tuple[Goal, Outcome]]:
    attempt.customer.take_note(attempt.messages)
    toolbox = attempt.scenario.world.toolbox
    shown = "\n".join(m.content for m in attempt.messages if m.role == "tool")
    for subject in attempt.customer.subjects:
        own = [attempt.messages[step] for step in subject.steps]
        calls = [toolbox.canonical(call) or call for message in own for call in message.calls]
        replies = [message.content for message in own if message.content]
        yield subject.goal, Outcome(attempt.state, "\n".join(replies), calls, shown, replies)


def _invented_share(attempt: Attempt, outcomes: list[tuple[Goal, Outcome]]) -> float:
    worked_out = [round(100 * value) for goal, _ in outcomes for value in goal.sums()]
    toolbox, carriers = attempt.scenario.world.toolbox, attempt.state.merchant.locale.carriers
    invented = list(inventions(attempt.messages, toolbox, carriers, worked_out))
    for goal, outcome in outcomes:
        names = goal.references(attempt.state, outcome.said)
        invented += [not mentions(outcome.shown, name) for name in names]
    return fmean(invented) if invented else 0.0
