"""Settings for the models that are called."""

from shopcorpus.schemas.config.section import Section


class ModelsConfig(Section, frozen=True):
    pass
