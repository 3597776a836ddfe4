"""Settings for training."""

from typing import Annotated

from msgspec import Meta

from shopcorpus.schemas.config.section import Count, Level, Positive, Profile, Section
from shopcorpus.schemas.corpus import Origin


class TrainConfig(Section, frozen=True):
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    origins: tuple[Origin, ...] = ()
    environments: tuple[str, ...] = ()
    levels: tuple[Level, ...] = ()
    profile: Profile = "compact"
    knowledge: bool = True
    max_tokens: Count = 60_000
    max_length: Positive = 4096
    epochs: Positive = 1
    batch_size: Positive = 2
    learning_rate: Annotated[float, Meta(gt=0)] = 2e-4
