"""Settings for aiming the next version at what the model gets wrong."""

from typing import Annotated

from msgspec import Meta

from shopcorpus.schemas.config.section import Positive, Section, Share


class AimConfig(Section, frozen=True):
    problems: Positive = 300
    share: Annotated[float, Meta(ge=0, le=0.9)] = 0.5
    replay: Share = 0.25
