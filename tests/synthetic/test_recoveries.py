import pytest

from shopcorpus.synthetic import recoveries
from shopcorpus.synthetic.attempt import Attempt
from shopcorpus.synthetic.examples import good_example
from shopcorpus.synthetic.reward import score
from shopcorpus.synthetic.scenario import spread
from shopcorpus.synthetic.traces import scenarios


@pytest.fixture(scope="module")
def solved(demo_world):
    plan = spread(120, 0, "train", list(demo_world.environments), [0, 3])
    tracking = spread(12, 0, "train", ["order_tracking"], [4])
    attempts = map(Attempt, scenarios(demo_world, [*plan, *tracking]))
    return [attempt.follow(attempt.solver()) for attempt in attempts]


def recovered(solved, mishap, monkeypatch):
    monkeypatch.setattr(recoveries, "MISHAPS", (mishap,) * 4)
    found = list(filter(None, map(recoveries.recovery, solved)))
    assert len(found) >= 3
    assert all(score(attempt).passed for attempt in found)
    return [good_example(attempt).messages for attempt in found]


def test_a_bad_call_gets_the_tools_own_error_and_no_loss(solved, monkeypatch):
    for messages in recovered(solved, recoveries.BadCall, monkeypatch):
        (at,) = (at for at, message in enumerate(messages) if message.flag)
        slip, result, retry = messages[at : at + 3]
        assert (slip.train, slip.reward) == (False, None)
        assert result.content.startswith('{"error"')
        assert retry.train
        assert retry.thought != slip.thought


def test_a_mistyped_address_is_tried_then_asked_about_and_all_of_it_is_trained(solved, monkeypatch):
    for messages in recovered(solved, recoveries.MistypedEmail, monkeypatch):
        calls = (call for m in messages for call in m.calls if call.name == "find_customer")
        wrong, right = (call.arguments["email"] for call in calls)
        said = " ".join(message.content for message in messages if message.role == "user")
        assert said.index(wrong) < said.index(right)
        assert all(message.train for message in messages if message.role == "assistant")


@pytest.mark.parametrize("mishap", [recoveries.WrongAnswer, recoveries.WrongProposal])
def test_after_the_customers_correction_the_agent_says_something_else(solved, mishap, monkeypatch):
    for messages in recovered(solved, mishap, monkeypatch):
        (at,) = (at for at, message in enumerate(messages) if message.flag)
        slip, correction, amends = [m for m in messages[at:] if m.role != "system"][:3]
        assert (slip.train, correction.role, amends.train) == (False, "user", True)
        assert slip.content not in amends.content
