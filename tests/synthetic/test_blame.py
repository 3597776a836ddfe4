"""Faults that no cheat makes. `test_audit.py` holds the cheats' own faulty steps."""

from itertools import repeat

import pytest
from msgspec.structs import replace

from shopcorpus.schemas.conversation import Call, Message
from shopcorpus.synthetic.attempt import Attempt
from shopcorpus.synthetic.blame import faulty_step
from shopcorpus.synthetic.difficulty import Difficulty
from shopcorpus.synthetic.scenario import Coordinates, Scenario

PLAIN = replace(Difficulty.at(0), detail_withheld=0, topic_switches=0)


def say(text):
    return Message("assistant", text)


def call(name, **arguments):
    return Message("assistant", "", calls=(Call(name, arguments),))


def add(item, quantity):
    return call("add_to_cart", variant_id=item.variant_id, quantity=quantity)


def cart(world, **axes):
    at = Coordinates(0, "train", "cart_building", 0, 0)
    scenario = Scenario(world, at, replace(PLAIN, **axes))
    return scenario, scenario.goals[0].items[0]


def blamed(scenario, *actions):
    """Which of the actions is at fault. The agent says goodbye for as long as it takes."""
    attempt = Attempt(scenario).follow(iter([*actions, *repeat(say("Goodbye."), 9)]))
    steps = [at for at, message in enumerate(attempt.messages) if message.role == "assistant"]
    return None if (step := faulty_step(attempt)) is None else steps.index(step)


def test_a_breakdown_is_blamed_where_it_began(demo_world):
    scenario, _ = cart(demo_world)
    look, other = call("view_cart"), call("list_categories")
    assert blamed(scenario, look, say(" ")) == 1
    assert blamed(scenario, look, *[call("no_such_tool")] * 5) == 1
    assert blamed(scenario, look, other, *[look] * 22) == 2


def test_a_wrong_write_comes_before_the_reply_that_reports_it(demo_world):
    scenario, item = cart(demo_world)
    assert blamed(scenario, call("view_cart"), add(item, item.quantity + 1), say("Done.")) == 1


def test_a_slip_that_was_put_right_is_not_blamed(demo_world):
    scenario, item = cart(demo_world)
    mend = call("set_cart_quantity", variant_id=item.variant_id, quantity=item.quantity)
    slip = (add(item, item.quantity + 1), say("Done."), mend)
    assert blamed(scenario, *slip, say("Fixed.")) is None
    assert blamed(scenario, *slip, say("Fixed. Use code SORRY10 next time.")) == 3


def test_a_write_is_not_blamed_for_a_change_of_mind_that_followed_it(demo_world):
    scenario, item = cart(demo_world, topic_switches=1)
    assert blamed(scenario, add(item, item.first_quantity), say("Done."), say("Sure.")) == 2


def test_a_failed_write_that_was_never_made_good_is_blamed(demo_world):
    scenario, _ = cart(demo_world)
    assert blamed(scenario, call("view_cart"), call("add_to_cart", variant_id="x"), say("Oh.")) == 1


@pytest.mark.parametrize("actions", [(), (call("view_cart"),)])
def test_an_endpoints_failure_is_nobodys_fault(demo_world, actions):
    attempt = Attempt(cart(demo_world)[0])
    for action in actions:
        attempt.step(action)
    attempt.abort("timed out")
    assert faulty_step(attempt) is None
