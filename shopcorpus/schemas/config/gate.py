"""Settings for the gate."""

from shopcorpus.schemas.config.section import Positive, Section, Share


class GateConfig(Section, frozen=True):
    max_characters: Positive = 60_000
    max_reject_share: Share = 0.2
