from collections import Counter
from datetime import UTC, datetime
from itertools import islice

from shopcorpus.schemas.aim import Aim, Failures, WeakRule
from shopcorpus.synthetic.aimed import aimed
from shopcorpus.synthetic.plan import plan

NEVER, HALF, ALWAYS = Failures(50, 0, 0.0), Failures(50, 25, 0.5), Failures(50, 50, 1.0)
EVEN = {"returns": 1, "claims": 1}


def aim(seed=1, **found):
    now = datetime.now(UTC)
    return Aim(model="m", created_at=now, evaluation="e", seed=seed, overall=HALF, **found)


def first(world, aim, amount=1200, environments=EVEN, levels=(0,)):
    return list(islice(aimed(world, aim, 0, environments, dict.fromkeys(levels, 1)), amount))


def test_what_always_passed_keeps_a_floor_and_what_was_not_played_counts_as_average(demo_world):
    found = aim(environments={"returns": ALWAYS, "claims": NEVER})
    made = first(demo_world, found, 1800, EVEN | {"journey": 1})
    assert Counter(at.environment for at in made) == {
        "returns": 1100,
        "claims": 100,
        "journey": 600,
    }


def test_problems_go_to_the_lowest_level_that_fails(demo_world):
    found = aim(levels={"returns": {0: NEVER, 1: ALWAYS, 2: ALWAYS}})
    made = first(demo_world, found, 1300, {"returns": 1}, levels=(0, 1, 2))
    assert Counter(at.level for at in made) == {0: 100, 1: 1100, 2: 100}


def test_other_rates_change_how_many_and_another_aim_changes_which(demo_world):
    even = set(first(demo_world, aim()))
    tilted = set(first(demo_world, aim(environments={"returns": ALWAYS})))
    assert {at.environment for at in tilted - even} == {"returns"}
    assert {at.environment for at in even - tilted} == {"claims"}
    assert even.isdisjoint(first(demo_world, aim(seed=2)))


def test_rules_and_environments_that_are_gone_change_nothing(demo_world):
    rule = WeakRule(failures=ALWAYS, expected=0.1, environments=("returns", "gone"))
    stale = aim(environments={"gone": ALWAYS}, levels={"gone": {0: ALWAYS}}, rules={"gone": rule})
    assert first(demo_world, stale) == first(demo_world, aim())


def test_an_aim_takes_its_share_of_the_train_split_and_nothing_else(demo_world):
    plain = list(islice(plan(0, EVEN, {0: 1}), 1000))
    mixed = list(islice(plan(0, EVEN, {0: 1}, iter(first(demo_world, aim())), 0.25), 1000))
    assert Counter(at.split for at in set(mixed) - set(plain)) == {"train": 200}
    assert Counter(at.split for at in set(plain) - set(mixed)) == {"train": 200}
