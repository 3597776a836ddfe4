"""Settings for the loop that runs itself."""

from typing import Annotated, Literal

from msgspec import Meta

from shopcorpus.schemas.config.section import Section, Share

_Hours = Annotated[float, Meta(ge=0, le=10_000)]


class LoopConfig(Section, frozen=True):
    name: Annotated[str, Meta(pattern=r"\A[a-z0-9-]{0,60}\Z")] = ""
    until: Literal["build", "evaluate", "promote"] = "promote"
    schedule_minutes: Annotated[int, Meta(ge=1, le=100_000)] = 15
    build_cooldown_hours: _Hours = 0.0
    train_threshold: Share = 0.05
    train_cooldown_hours: _Hours = 24.0
    vllm: bool = True
