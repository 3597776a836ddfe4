import numpy as np
import pytest
from scipy import stats

from benchmarks.promotion import CASES, promotes
from shopcorpus.evaluation.comparison import compare, holm, lower_bound, two_sided
from shopcorpus.evaluation.gate import Contest
from shopcorpus.evaluation.intervals import mean, share


def paired(wins, losses, n):
    ours = [1] * wins + [0] * (n - wins)
    theirs = [0] * wins + [1] * losses + [0] * (n - wins - losses)
    return compare(dict(enumerate(ours)), dict(enumerate(theirs)))


@pytest.mark.parametrize(("passed", "n"), [(0, 1), (0, 20), (7, 20), (89, 100), (50, 50)])
def test_one_trial_a_problem_gives_wilsons_interval(passed, n):
    found = share([(1, 1)] * passed + [(0, 1)] * (n - passed))
    wilson = stats.binomtest(passed, n).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(wilson, abs=1e-6)


def test_trials_that_always_agree_add_no_evidence():
    assert share([(8, 8)] * 12 + [(0, 8)] * 8) == share([(1, 1)] * 12 + [(0, 1)] * 8)


@pytest.mark.parametrize("alikeness", [0.3, 50])
def test_the_clustered_interval_holds_the_true_rate(alikeness):
    rng = np.random.default_rng(0)
    passes = rng.binomial(6, rng.beta(0.7 * alikeness, 0.3 * alikeness, (600, 25)))
    found = [share((int(count), 6) for count in run) for run in passes]
    assert 0.93 <= np.mean([each.low <= 0.7 <= each.high for each in found]) <= 0.99


def test_a_mean_has_students_interval_over_problems_and_none_for_one():
    found = mean([[1, 3], [4, 4], [9, 5]], least=-100)
    expected = stats.ttest_1samp([2, 4, 7], 0).confidence_interval()
    assert (found.low, found.high, found.n) == pytest.approx((*expected, 3), abs=1e-5)
    assert mean([[1, 2]]).low is None


@pytest.mark.parametrize(("wins", "losses"), [(9, 1), (3, 8), (5, 0), (4, 4)])
def test_the_paired_test_is_mcnemars_exact_one(wins, losses):
    found, split = paired(wins, losses, 40), wins + losses
    assert found.p_better == pytest.approx(stats.binomtest(wins, split, 0.5, "greater").pvalue)
    assert two_sided(found) == pytest.approx(stats.binomtest(wins, split).pvalue)


def test_the_interval_on_a_difference_holds_the_true_one():
    counts = np.random.default_rng(0).multinomial(60, [0.15, 0.05, 0.8], 600)
    found = [paired(wins, losses, 60).difference for wins, losses, _ in counts]
    assert 0.93 <= np.mean([each.low <= 0.1 <= each.high for each in found]) <= 0.98


def test_no_disagreement_still_leaves_doubt_and_a_clean_sweep_has_an_interval():
    same, sweep = paired(0, 0, 20), paired(0, 20, 20).difference
    assert (same.p_better, same.p_worse) == (1, 1)
    assert same.difference.high == -same.difference.low == share([(0, 1)] * 20).high
    assert sweep.low == -1 < sweep.high < -0.6


@pytest.mark.parametrize("chance_of_a_win", [0, 0.02, 0.2])
def test_a_loss_of_just_the_margin_is_ruled_out_no_more_often_than_the_level(chance_of_a_win):
    n, chances = 150, [chance_of_a_win, chance_of_a_win + 0.05, 0.95 - 2 * chance_of_a_win]
    outcomes = np.array([(w, lost, n - w - lost) for w in range(60) for lost in range(70)])
    weights = stats.multinomial.pmf(outcomes, n, chances)
    likely = [(o, weight) for o, weight in zip(outcomes, weights, strict=True) if weight > 1e-6]
    size = sum(weight for o, weight in likely if lower_bound(paired(*o[:2], n), 0.05) > -0.05)
    assert 0.01 < size <= 0.05


def test_only_what_both_played_is_compared():
    assert compare({"a": 1, "b": 1}, {"b": 0, "c": 0}).difference.n == 1
    assert compare({"a": 1}, {"b": 1}) is None


def test_holm_steps_down():
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


GAIN, EVEN, WORSE = paired(30, 10, 400), paired(10, 10, 400), paired(0, 12, 30)


@pytest.mark.parametrize(
    ("contest", "promoted", "reason"),
    [
        (Contest(GAIN), True, "significant gain"),
        (Contest(EVEN), False, "No significant gain"),
        (Contest(EVEN, changed=["catalog"]), True, "catalog changed"),
        (Contest(paired(2, 2, 20), changed=["rules"]), False, "not ruled out"),
        (Contest(GAIN, {"returns": WORSE}), False, "worse on returns"),
        (Contest(EVEN, {"returns": WORSE}, changed=["rules"]), False, "worse on returns"),
        (Contest(GAIN, dialogues=WORSE), False, "worse on real dialogues"),
        (Contest(EVEN, dialogues=GAIN), False, "No significant gain"),
        (Contest(EVEN, dialogues=GAIN, by_judge=True), True, "gain on real dialogues"),
        (Contest(paired(10, 25, 400), dialogues=GAIN, by_judge=True), False, "not ruled out"),
        (Contest(GAIN, {"returns": paired(0, 3, 3)}), True, "Too few cases"),
    ],
)
def test_the_gate_rules_and_says_why(contest, promoted, reason):
    ruling = contest.ruling(0.05, 0.05)
    assert ruling.promote == promoted
    assert reason in " ".join(ruling.reasons)


def test_an_environment_that_looks_worse_by_chance_among_many_is_no_veto():
    unlucky = {"returns": paired(0, 5, 30)}
    others = {str(n): paired(3, 1, 30) for n in range(9)}
    assert not Contest(GAIN, unlucky).ruling(0.05, 0.05).promote
    assert Contest(GAIN, unlucky | others).ruling(0.05, 0.05).promote


@pytest.mark.parametrize(
    ("case", "least", "most"),
    [("equal", 0, 0.05), ("equal, with a trusted judge", 0, 0.05), ("10 points better", 0.85, 1)],
)
def test_equal_models_are_seldom_promoted_and_better_ones_mostly(case, least, most):
    rng = np.random.default_rng(0)
    assert least <= np.mean([promotes(rng, 300, *CASES[case]) for _ in range(300)]) <= most
