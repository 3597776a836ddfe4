"""Settings for turning real dialogues into examples."""

from shopcorpus.schemas.config.section import Section


class LogsConfig(Section, frozen=True):
    pass
