"""Settings for the shop, its tools and its environments."""

from typing import Annotated

from msgspec import Meta

from shopcorpus.schemas.config.section import Section


class ShopConfig(Section, frozen=True):
    name: str = ""
    currency: Annotated[str, Meta(pattern="^[A-Z]{3}$")] = "USD"


class PrivacyConfig(Section, frozen=True):
    keep: tuple[str, ...] = ()
    ner_model: str = ""


class ToolsConfig(Section, frozen=True):
    files: tuple[str, ...] = ()
    rename: dict[str, str] = {}


class EnvironmentsConfig(Section, frozen=True):
    files: tuple[str, ...] = ()
    customer_model: str = ""
