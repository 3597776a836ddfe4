"""Settings for evaluation, and for the promotion gate."""

from typing import Annotated

from msgspec import Meta

from shopcorpus.schemas.config.section import Auto, Count, Level, Positive, Section, Share


class EvalConfig(Section, frozen=True):
    problems: Count = 50
    environments: tuple[str, ...] = ()
    levels: Annotated[tuple[Level, ...], Meta(min_length=1)] = (0, 1, 2, 3, 4)
    trials: Positive = 1
    steps: Count = 100
    dialogues: Count = 50
    chats_at_once: Positive | Auto = "auto"
    vllm: bool = True
    max_faults: Share = 0.05


class PromotionConfig(Section, frozen=True):
    problems: Positive = 600
    steps: Count = 600
    significance: Annotated[float, Meta(ge=1e-6, le=0.25)] = 0.05
    margin: Annotated[float, Meta(ge=0, le=0.5)] = 0.05
