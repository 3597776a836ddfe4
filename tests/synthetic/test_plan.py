from collections import Counter
from itertools import islice

from shopcorpus.synthetic.plan import plan


def first(amount, environments, levels=None):
    return list(islice(plan(0, environments, levels or {0: 1}), amount))


def test_the_plan_follows_the_weights_and_the_splits():
    made = first(1200, {"a": 3, "b": 1, "c": 0}, {0: 2, 5: 1})
    assert Counter(at.environment for at in made) == {"a": 900, "b": 300}
    assert Counter(at.level for at in made) == {0: 800, 5: 400}
    assert Counter(at.split for at in made) == {"train": 960, "validation": 120, "test": 120}
    assert len(set(made)) == len(made)


def test_weights_change_how_many_problems_an_environment_has_and_never_which():
    even, tilted = set(first(400, {"a": 1, "b": 1})), set(first(400, {"a": 3, "b": 1}))
    assert {at.environment for at in even - tilted} == {"b"}
    assert {at.environment for at in tilted - even} == {"a"}


def test_with_no_weight_there_is_no_plan():
    assert first(5, {"a": 0}) == first(5, {}) == []
