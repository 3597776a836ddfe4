"""Settings for serving."""

from shopcorpus.schemas.config.section import Section


class ServeConfig(Section, frozen=True):
    pass
