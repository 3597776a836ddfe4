"""How often the promotion gate lets a model through, by simulation.

    python benchmarks/promotion.py [--problems 300] [--runs 2000]

The incumbent passes 60% of the problems in each of ten environments. The two models agree on half
of the problems because of the problem itself, and are independent on the rest, so equal models
differ on 24%. Real dialogues are 50, scored alike.
"""

import argparse

import numpy as np

from shopcorpus.evaluation.comparison import compare
from shopcorpus.evaluation.gate import Contest
from shopcorpus.evaluation.intervals import share
from shopcorpus.schemas.config import PromotionConfig

ENVIRONMENTS, INCUMBENT, SHARED, DIALOGUES = 10, 0.6, 0.5, 50

# The candidate's gain in each environment, whether the rules changed, and whether a judge is used.
CASES = {
    "equal": ([0.0] * 10, False, False),
    "equal, with a trusted judge": ([0.0] * 10, False, True),
    "5 points better": ([0.05] * 10, False, False),
    "10 points better": ([0.1] * 10, False, False),
    "rules changed, equal": ([0.0] * 10, True, False),
    "rules changed, 5 points worse": ([-0.05] * 10, True, False),
    "20 points better in nine, 40 worse in one": ([0.2] * 9 + [-0.4], False, False),
    "20 points better in nine, 60 worse in one": ([0.2] * 9 + [-0.6], False, False),
}


def scores(rng, gain, amount, name):
    hard, own = rng.random(amount), rng.random(amount)
    ours = np.where(rng.random(amount) < SHARED, hard, own) < INCUMBENT + gain
    keys = [f"{name} {n}" for n in range(amount)]
    sides = (ours, hard < INCUMBENT)
    return [dict(zip(keys, side.astype(float).tolist(), strict=True)) for side in sides]


def promotes(rng, problems, gains, changed, by_judge):
    parts = [scores(rng, gain, problems // ENVIRONMENTS, n) for n, gain in enumerate(gains)]
    whole = [{key: x for part in parts for key, x in part[side].items()} for side in (0, 1)]
    contest = Contest(
        problems=compare(*whole),
        environments={str(n): compare(*part) for n, part in enumerate(parts)},
        dialogues=compare(*scores(rng, 0.0, DIALOGUES, "real")),
        by_judge=by_judge,
        changed=["rules"] * changed,
    )
    settings = PromotionConfig()
    return contest.ruling(settings.significance, settings.margin).promote


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--problems", type=int, default=PromotionConfig().problems)
    parser.add_argument("--runs", type=int, default=2000)
    given, rng = parser.parse_args(), np.random.default_rng(0)
    for name, case in CASES.items():
        rate = share((promotes(rng, given.problems, *case), 1) for _ in range(given.runs))
        print(f"{name:44} promoted {rate.value:6.1%} ({rate.low:.1%} to {rate.high:.1%})")


if __name__ == "__main__":
    main()
