"""Settings for aiming the next version at what the model gets wrong."""

from shopcorpus.schemas.config.section import Section


class AimConfig(Section, frozen=True):
    pass
