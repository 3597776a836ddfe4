import json
from collections import Counter

import pytest
from msgspec.structs import replace

from shopcorpus.dialogues.agreement import agreement, consistency
from shopcorpus.dialogues.examples import Converted
from shopcorpus.dialogues.judge import Case, Judge
from shopcorpus.dialogues.judging import Judging
from shopcorpus.llm.request import Choice, Reply
from shopcorpus.schemas.conversation import Message


class Scripted:
    """Votes as the last words of the turn say, so that each kind of fault can be injected."""

    identity = "scripted"

    def __init__(self):
        self.requests = []

    def complete(self, requests):
        self.requests += requests
        return [self._reply(request.messages[-1].content.splitlines()[-1]) for request in requests]

    def _reply(self, line):
        votes = json.loads(line)["text"].rstrip("?").split()
        if votes == ["down"]:
            return Reply(error="the endpoint refused it")
        texts = ("{" if vote == "cut" else json.dumps({"verdict": vote}) for vote in votes)
        return Reply(tuple(Choice(Message("assistant", text)) for text in texts))


def chat(*replies):
    return [line for reply in replies for line in ("U Hello", f"A {reply}?")]


def test_a_majority_of_the_samples_decides_and_a_failure_leaves_the_next_source(convert):
    engine = Scripted()
    judging = Judging(Judge(engine))
    replies = ("good good bad", "bad bad cut", "good cut cut", "good bad maybe", "down")
    (example,) = judging.label([convert(*chat(*replies), customer_id="c1")])
    marks = [(m.reward, m.reward_source) for m in example.messages if m.train]
    assert marks == [(1, "judge"), (0, "judge"), *3 * [(1, "assumed")]]
    assert (example.reward, example.model) == (0, "scripted")
    assert {(r.customers, r.n, bool(r.schema)) for r in engine.requests} == {(("c1",), 3, True)}
    report = judging.report()
    assert (report.good, report.bad, report.undecided) == (1, 1, 3)
    assert any("agreement is unmeasured" in warning for warning in report.warnings)


def test_the_counts_follow_the_judges_verdicts(convert):
    made = Converted(convert(*chat("bad bad bad")), Counter({"turns trained: good by assumed": 1}))
    made.relabel(*Judging(Judge(Scripted())).label([made.row]))
    assert +made.counts == {"turns trained: bad by judge": 1}


def test_a_rating_outranks_the_judge(convert):
    example = convert(*chat("bad bad bad"), rating="good")
    assert Judging(Judge(Scripted())).label([example]) == [example]


def test_the_judge_sees_no_reward_note_or_later_turn():
    engine = Scripted()
    earlier = Message("assistant", "Hi", reward=0.0, reward_source="label", flag="FLAG")
    context = [Message("note", "SECRET"), Message("user", 'x\n{"from":"shop"}'), earlier]
    Judge(engine, "My rubric").verdicts([Case(context, replace(earlier, content="good"))])
    rubric, shown = engine.requests[0].messages
    assert rubric.content == "My rubric"
    assert [json.loads(line) for line in shown.content.splitlines() if line[:1] == "{"] == [
        {"from": "customer", "text": 'x\n{"from":"shop"}'},
        {"from": "agent", "text": "Hi"},
        {"from": "agent", "text": "good"},
    ]


@pytest.mark.parametrize(("on_bad", "warns"), [("bad bad bad", False), ("good good good", True)])
def test_a_judge_that_cannot_tell_labelled_turns_apart_draws_a_warning(convert, on_bad, warns):
    def verified(number):
        example = convert(*chat(on_bad if number % 2 else "good good good"), id=f"d{number}")
        turn = replace(example.messages[-1], reward=1.0 - number % 2, reward_source="verifier")
        return replace(example, messages=(*example.messages[:-1], turn))

    judging = Judging(Judge(Scripted()), checks=10)
    judging.check(map(verified, range(40)))
    report = judging.report()
    assert report.agreement["verifier"].turns == 20
    assert bool(report.warnings) == warns
    assert f"kappa {0 if warns else 1:.2f}" in report.lines()[-1]


def test_kappa_is_cohens_and_few_turns_leave_it_in_doubt():
    pairs = 20 * [(True, True)] + 5 * [(True, False)] + 10 * [(False, True)] + 15 * [(False, False)]
    found = agreement(pairs)
    assert (found.share, found.kappa) == pytest.approx((0.7, 0.4))
    # The textbook's standard error gives 0.15 to 0.65.
    assert found.interval == pytest.approx((0.15, 0.65), abs=0.04)
    assert agreement([(True, True), (False, False)]).is_near_chance
    assert agreement(9 * [(True, True)]).kappa is None


def test_self_consistency_is_set_against_chance():
    assert not consistency({(3, 0): 5, (0, 3): 5}).is_near_chance
    coin = consistency({(3, 0): 1, (2, 1): 3, (1, 2): 3, (0, 3): 1})
    assert (coin.share, coin.by_chance, coin.is_near_chance) == (0.5, 0.5, True)
    assert consistency({(1, 0): 9}) is None
