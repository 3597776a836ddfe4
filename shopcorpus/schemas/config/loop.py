"""Settings for the loop that runs itself."""

from shopcorpus.schemas.config.section import Section


class LoopConfig(Section, frozen=True):
    pass
