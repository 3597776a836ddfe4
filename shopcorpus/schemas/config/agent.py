"""Settings for the agent."""

from typing import Annotated, Literal

from msgspec import Meta

from shopcorpus.schemas.config.section import Positive, Section, Share

Strategy = Literal["growing", "react", "plan-solve", "e-react", "e-plan-solve"]
StepName = Literal["long_term_memory", "working_memory", "decision", "placeholders", "vision"]


class AgentConfig(Section, frozen=True):
    strategy: Strategy = "growing"
    steps: tuple[StepName, ...] = ("long_term_memory", "working_memory", "placeholders", "vision")
    temperature: Annotated[float, Meta(ge=0, le=2)] = 0.0
    max_tokens: Positive = 256
    dialogue_characters: Annotated[int, Meta(ge=1000)] = 40_000
    proposals: Annotated[int, Meta(ge=1, le=16)] = 3
    threshold: Share = 0.0
