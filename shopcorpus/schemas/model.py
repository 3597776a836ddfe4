"""What is recorded about a trained model."""

from datetime import datetime

from shopcorpus.schemas.config import TrainConfig
from shopcorpus.schemas.row import Record


class Training(Record, kw_only=True, frozen=True):
    device: str
    examples: int
    tokens: int
    seconds: float
    losses: tuple[float, ...]
    """One per optimiser step."""


class Selection(Record, kw_only=True, frozen=True):
    """Which of a version's train examples to use. An empty field admits all."""

    origins: tuple[str, ...] = ()
    environments: tuple[str, ...] = ()
    levels: tuple[int, ...] = ()


class ModelRecord(Record, kw_only=True, frozen=True):
    format: int
    name: str
    created_at: datetime
    version: str
    """The dataset version that it was trained on."""
    selection: Selection
    settings: TrainConfig
    training: Training
