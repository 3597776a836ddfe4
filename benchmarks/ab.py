"""How often the A/B report's interval holds the true difference, in simulated tests.

Each customer has a rate of their own and comes back a few times, or now and then very often.

    python benchmarks/ab.py [TESTS]
"""

import sys
from datetime import UTC, datetime

import numpy as np

from shopcorpus.evaluation.intervals import difference, share
from shopcorpus.serving.ab import result
from shopcorpus.serving.journal import Unit
from shopcorpus.serving.lineup import Trial

CASES = [
    # Customers, B's share, A's rate, B's rate, whether they come back.
    (60, 0.5, 0.3, 0.2, False),
    (400, 0.5, 0.2, 0.2, False),
    (400, 0.1, 0.02, 0.05, False),
    (60, 0.5, 0.3, 0.2, True),
    (400, 0.5, 0.2, 0.2, True),
]


def covers(rng, customers, meant, rate_a, rate_b, come_back):
    """By the report, and by an interval that takes each conversation for a unit."""
    in_b = rng.random(customers) < meant
    rates = np.where(in_b, rate_b, rate_a)
    chats = np.minimum(rng.zipf(2.5, customers), 50) if come_back else np.ones(customers, int)
    hits = rng.binomial(chats, rng.beta(rates, 1 - rates))
    units = [
        Unit("b" if b else "a", n, k / n, None, None, None, None)
        for b, n, k in zip(in_b.tolist(), chats.tolist(), hits.tolist(), strict=True)
    ]
    ours = result(Trial("", "a", "b", meant), datetime.now(UTC), units).outcomes["handed_off"]
    counts = ((int(hits[arm].sum()), int(chats[arm].sum())) for arm in (in_b, ~in_b))
    naive = difference(*(share((int(i < k), 1) for i in range(n)) for k, n in counts))
    return [found.low <= rate_b - rate_a <= found.high for found in (ours.difference, naive)]


def main(tests):
    print("customers, share, rate A, rate B, come back: by customer, by conversation")
    for case in CASES:
        rng = np.random.default_rng(0)
        ours, naive = np.mean([covers(rng, *case) for _ in range(tests)], axis=0)
        print(f"{case}: {ours:.1%}, {naive:.1%}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
