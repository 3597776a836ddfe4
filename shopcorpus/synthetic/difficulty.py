"""One level sets every axis of difficulty, by Ecom-RLVE's formulas."""

from math import exp
from typing import Self

from shopcorpus.schemas.row import Record


class Difficulty(Record, kw_only=True, frozen=True):
    constraints: int
    items_to_recommend: int
    turn_budget: int
    detail_withheld: float
    typos_per_character: float
    topic_switches: float
    search_depth: int
    distractor_share: float
    out_of_stock_rate: float
    orders_in_history: int
    policy_conditions: int
    calls_per_turn: int

    @classmethod
    def at(cls, level: int) -> Self:
        return cls(
            constraints=2 + level // 2,
            items_to_recommend=min(10, 3 + level // 3),
            turn_budget=4 + level // 2,
            detail_withheld=0.8 * _logistic((level - 3) / 1.5),
            typos_per_character=min(0.125, 0.01 * level),
            topic_switches=0.6 * _logistic((level - 5) / 2),
            search_depth=max(20, 200 - 10 * level),
            distractor_share=min(0.4, 0.02 * level),
            out_of_stock_rate=min(0.5, 0.05 * level),
            orders_in_history=1 + level // 2,
            policy_conditions=1 + level // 3,
            calls_per_turn=1 + level // 2,
        )


def _logistic(x: float) -> float:
    return 1 / (1 + exp(-x))
