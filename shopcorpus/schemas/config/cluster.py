"""Settings for work on more than one machine."""

from shopcorpus.schemas.config.section import Section


class ClusterConfig(Section, frozen=True):
    pass
