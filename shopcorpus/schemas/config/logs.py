"""Settings for turning real dialogues into examples."""

from typing import Annotated

from msgspec import Meta

from shopcorpus.schemas.config.section import Count, Positive, Section


class LogsConfig(Section, frozen=True):
    max_age_days: Count = 0
    max_repeats: Count = 25
    best_rating: Positive = 5
    assume_good: bool = True
    judge: str = ""
    judge_samples: Annotated[int, Meta(ge=1, le=15)] = 3
    judge_rubric: str = ""
