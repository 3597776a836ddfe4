from datetime import UTC, datetime
from types import SimpleNamespace

from shopcorpus.evaluation.weakness import weaknesses

EVALUATION = SimpleNamespace(
    model="m", id="e", created_at=datetime.now(UTC), problem_set=SimpleNamespace(seed=1)
)


def played(amount, passed, environment="a", level=0, rules=()):
    """`passed` is None for a fault."""
    problem = SimpleNamespace(environment=environment, level=level, rules=rules)
    marks = None if passed is None else SimpleNamespace(passed=passed)
    return [SimpleNamespace(problem=problem, marks=marks)] * amount


def test_one_failure_says_less_than_many():
    episodes = played(80, True) + played(1, False, "once") + played(20, False, "often")
    rates = {name: x.rate for name, x in weaknesses(EVALUATION, episodes).environments.items()}
    assert 0 < rates["a"] < 0.05
    assert 0.2 < rates["once"] < 0.5 < 0.8 < rates["often"] < 1


def test_a_fault_is_no_failure():
    episodes = played(5, True) + played(2, False)
    lost = played(9, None) + played(9, None, "b", rules=("r",))
    assert weaknesses(EVALUATION, episodes + lost) == weaknesses(EVALUATION, episodes)


def test_a_level_that_is_hard_elsewhere_is_taken_for_hard_here():
    elsewhere = played(20, True) + played(20, False, level=1)
    here = [e for level in (0, 1) for ok in (True, False) for e in played(1, ok, "b", level)]
    levels = weaknesses(EVALUATION, elsewhere + here).levels["b"]
    assert levels[0].rate < 0.3 < 0.7 < levels[1].rate


def test_a_rule_is_weak_only_if_its_environment_does_not_explain_the_failures():
    mostly = played(20, True, rules=("fine",)) + played(5, False, rules=("hard",))
    hopeless = played(20, False, "b", rules=("bystander",))
    rules = weaknesses(EVALUATION, mostly + hopeless).rules
    assert {id_: rule.environments for id_, rule in rules.items()} == {"hard": ("a",)}
