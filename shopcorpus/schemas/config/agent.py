"""Settings for the agent."""

from typing import Annotated, Literal

from msgspec import Meta

from shopcorpus.schemas.config.section import Positive, Section

StepName = Literal["long_term_memory", "working_memory", "placeholders", "vision", "decision"]


class AgentConfig(Section, frozen=True):
    steps: tuple[StepName, ...] = ("long_term_memory", "placeholders", "vision")
    temperature: Annotated[float, Meta(ge=0, le=2)] = 0.0
    max_tokens: Positive = 256
