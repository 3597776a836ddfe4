"""Settings for links, pictures and video."""

from shopcorpus.schemas.config.section import Section


class MediaConfig(Section, frozen=True):
    pass
