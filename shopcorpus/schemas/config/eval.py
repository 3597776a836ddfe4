"""Settings for evaluation."""

from typing import Annotated

from msgspec import Meta

from shopcorpus.schemas.config.section import Level, Positive, Section


class EvalConfig(Section, frozen=True):
    problems: Positive = 40
    environments: tuple[str, ...] = ()
    levels: Annotated[tuple[Level, ...], Meta(min_length=1)] = (0,)
