"""Settings for training."""

from typing import Annotated, Literal

from msgspec import Meta

from shopcorpus.schemas.config.section import Auto, Count, Level, Positive, Profile, Section
from shopcorpus.schemas.corpus import Origin

Marker = Literal["after-state", "before-state", "none"]
Device = Literal["auto", "cpu", "cuda"]
Play = Literal["auto", "problems", "dialogues"]
Rate = Annotated[float, Meta(gt=0, le=1)]

CPU_TOKENS = 60_000
"""About a quarter of an hour on two cores."""


class PreferenceConfig(Section, frozen=True):
    learning_rate: Rate | Auto = "auto"
    beta: Rate = 0.1


class RlConfig(Section, frozen=True):
    on: Play = "auto"
    steps: Positive = 20
    problems: Positive = 2
    rollouts: Annotated[int, Meta(ge=2)] = 4
    redraws: Count = 2
    temperature: Annotated[float, Meta(gt=0, le=2)] = 1.0
    learning_rate: Rate | Auto = "auto"


class TrainConfig(Section, frozen=True):
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    origins: tuple[Origin, ...] = ()
    environments: tuple[str, ...] = ()
    levels: tuple[Level, ...] = ()
    without_category: str = ""
    profile: Profile = "compact"
    knowledge: bool = True
    tools: bool = True
    marker: Marker = "after-state"
    max_tokens: Count | Auto = "auto"
    max_length: Positive | Auto = "auto"
    epochs: Positive | Auto = "auto"
    batch_size: Positive | Auto = "auto"
    learning_rate: Rate | Auto = "auto"
    lora_rank: Count | Auto = "auto"
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    device: Device = "auto"
    checkpoint_minutes: Annotated[float, Meta(ge=0)] = 10.0
    checkpoint_steps: Count = 0
    report_to: tuple[str, ...] = ()
    preference: PreferenceConfig = PreferenceConfig()
    rl: RlConfig = RlConfig()
