"""Settings for where the warehouse and the models are kept."""

from shopcorpus.schemas.config.section import Section


class StorageConfig(Section, frozen=True):
    pass
