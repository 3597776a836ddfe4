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


class ModelRecord(Record, kw_only=True, frozen=True):
    format: int
    name: str
    created_at: datetime
    version: str
    """The dataset version that it was trained on."""
    settings: TrainConfig
    training: Training
