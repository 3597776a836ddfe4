"""Settings for the gate."""

from shopcorpus.schemas.config.section import Positive, Profile, Section, Share


class GateConfig(Section, frozen=True):
    max_tokens: Positive = 16_384
    profile: Profile = "full"
    max_reject_share: Share = 0.2
    evaluation_files: tuple[str, ...] = ()
