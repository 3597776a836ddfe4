"""Settings for a build."""

from typing import Annotated

from msgspec import Meta

from shopcorpus.schemas.config.section import Count, Level, Section


class BuildConfig(Section, frozen=True):
    problems: Count = 2000
    seed: int = 0
    environments: tuple[str, ...] = ()
    levels: Annotated[tuple[Level, ...], Meta(min_length=1)] = (0, 1, 2, 3, 4)
