"""Settings for a build."""

from typing import Annotated, Literal

from msgspec import Meta

from shopcorpus.schemas.config.section import Count, Level, Positive, Section, Share

Weight = Annotated[float, Meta(ge=0, le=1e6)]


class BuildConfig(Section, frozen=True):
    problems: Count = 2000
    examples: Count = 0
    seed: int = 0
    environments: tuple[str, ...] = ()
    levels: Annotated[tuple[Level, ...], Meta(min_length=1)] = (0, 1, 2, 3, 4)
    weights: dict[str, Weight] = {}
    steering: Share = 0.5
    dialogues: Share = 1.0
    recoveries: Share = 0.15
    mistakes: Share = 0.2
    workers: Count = 0


class TeacherConfig(Section, frozen=True):
    model: str = ""
    mode: Literal["play", "rewrite"] = "play"
    share: Share = 1.0
    tries: Positive = 4
    temperature: Annotated[float, Meta(ge=0, le=2)] = 0.7
    max_tokens: Count = 0
    max_cost: Annotated[float, Meta(ge=0)] = 0.0
