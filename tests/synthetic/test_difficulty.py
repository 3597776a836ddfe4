import pytest
from msgspec.structs import asdict, replace

from shopcorpus.schemas.conversation import Message
from shopcorpus.synthetic.attempt import Attempt
from shopcorpus.synthetic.difficulty import Difficulty
from shopcorpus.synthetic.scenario import Coordinates, Scenario

WHERE_IT_SHOWS = {
    "constraints": "cart_building",
    "items_to_recommend": "product_discovery",
    "detail_withheld": "order_tracking",
    "typos_per_character": "order_tracking",
    "topic_switches": "order_tracking",
    "search_depth": "product_discovery",
    "distractor_share": "product_discovery",
    "out_of_stock_rate": "cart_building",
    "orders_in_history": "order_tracking",
    "policy_conditions": "policy_qa",
    "calls_per_turn": "cart_building",
}


def test_the_axes_follow_the_published_formulas():
    expected = [4, 4, 6, 0.633, 0.05, 0.3, 150, 0.1, 0.25, 3, 2, 3]
    assert list(asdict(Difficulty.at(5)).values()) == pytest.approx(expected, abs=0.001)
    assert {*WHERE_IT_SHOWS, "turn_budget"} == set(asdict(Difficulty.at(0)))


@pytest.mark.parametrize(("axis", "name"), WHERE_IT_SHOWS.items())
def test_an_axis_alone_changes_what_the_agent_meets(demo_world, axis, name):
    def episodes(difficulty):
        for index in range(8):
            attempt = Attempt(
                Scenario(demo_world, Coordinates(0, "train", name, 0, index), difficulty)
            )
            yield attempt.follow(attempt.solver()).messages[1:]

    easy = Difficulty.at(2)
    # The demo catalog is smaller than any level's search depth.
    value = 2 if axis == "search_depth" else getattr(Difficulty.at(12), axis)
    if axis == "calls_per_turn":
        easy = replace(easy, constraints=8)
    assert list(episodes(easy)) != list(episodes(replace(easy, **{axis: value})))


def test_the_turn_budget_sets_how_long_the_customer_stays(demo_world):
    def turns(budget):
        difficulty = replace(Difficulty.at(0), turn_budget=budget)
        attempt = Attempt(
            Scenario(demo_world, Coordinates(0, "train", "cart_building", 0, 0), difficulty)
        )
        while not attempt.ending:
            attempt.step(Message("assistant", "Done."))
        return sum(message.role == "user" for message in attempt.messages)

    assert turns(4) <= 4 < turns(10) <= 10
