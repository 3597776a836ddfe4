"""Settings for where the warehouse and the models are kept."""

import re

from shopcorpus.schemas.config.section import Section


class StorageConfig(Section, frozen=True):
    url: str = ""
    endpoint: str = ""
    region: str = ""
    instance_role: bool = False

    def __post_init__(self) -> None:
        if self.url and not re.fullmatch(r"s3://[\w.-]+(/\w[\w.-]*)*/?", self.url, re.ASCII):
            raise ValueError("`url` must be s3://BUCKET or s3://BUCKET/FOLDER, with no key in it")
        if self.endpoint and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", self.endpoint):
            raise ValueError("`endpoint` must be like https://s3.example.com, with no key in it")
        if not re.fullmatch(r"[\w-]*", self.region, re.ASCII):
            raise ValueError("`region` must be a name such as eu-west-1")
