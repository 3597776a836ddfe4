"""What is recorded about a trained model."""

from datetime import datetime
from typing import Literal

from shopcorpus.schemas.config import TrainConfig
from shopcorpus.schemas.corpus import Bot
from shopcorpus.schemas.row import Record

Method = Literal["sft", "dpo", "kto", "rl"]


class Training(Record, kw_only=True, frozen=True, omit_defaults=False):
    device: str
    processes: int = 1
    examples: int
    """The examples or pairs that it learnt from; for RL, the episodes that it played."""
    tokens: int
    seconds: float
    steps: int = 0
    curves: dict[str, tuple[float | None, ...]] = {}
    """A value per step: `loss`; `margin` for DPO and KTO; `reward` and `pass_rate` for RL."""
    levels: dict[str, tuple[int, ...]] = {}
    """For RL, the curriculum's top level in each environment, after each step."""


class ModelRecord(Record, kw_only=True, frozen=True, omit_defaults=False):
    """It never changes. Evaluations are stored apart, under the model's name."""

    format: int
    name: str
    created_at: datetime
    method: Method = "sft"
    version: str
    """The dataset version that it was trained on, or in whose shop it played."""
    recipe: str = ""
    base: str = ""
    """`settings.model` with a hash of its weights."""
    parent: str | None = None
    """The base's name, if it is one of this workspace's models."""
    settings: TrainConfig
    training: Training
    bot: Bot | None = None
    """The prompt and tools of every row that it learnt from, with which it must be run."""


class Plan(Record, frozen=True):
    """What an unfinished run was asked to do. It resumes only if asked the same."""

    format: int
    method: Method
    version: str
    base: str
    data: str
    """A hash of the rows; for RL, of the rules, tools and settings that episodes are played by."""
    processes: int
    settings: TrainConfig
