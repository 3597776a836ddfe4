"""The settings in `shopcorpus.toml`. The commented file beside this one explains each."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from shopcorpus.errors import InputError, nearest
from shopcorpus.schemas.corpus import Origin

Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Share = Annotated[float, Meta(ge=0, le=1)]
Profile = Literal["full", "compact"]

MAX_LEVEL = 12
Level = Annotated[int, Meta(ge=0, le=MAX_LEVEL)]

TEMPLATE = Path(__file__).with_name("shopcorpus.toml")


class Section(msgspec.Struct, frozen=True, kw_only=True):
    pass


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


class KnowledgeConfig(Section, frozen=True):
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"
    passages: Count = 3
    max_characters: Count = 3000
    min_similarity: Share = 0.35


class BuildConfig(Section, frozen=True):
    problems: Count = 2000
    seed: int = 0
    environments: tuple[str, ...] = ()
    levels: Annotated[tuple[Level, ...], Meta(min_length=1)] = (0, 1, 2, 3, 4)


class GateConfig(Section, frozen=True):
    max_characters: Positive = 60_000
    max_reject_share: Share = 0.2


class TrainConfig(Section, frozen=True):
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    origins: tuple[Origin, ...] = ()
    environments: tuple[str, ...] = ()
    levels: tuple[Level, ...] = ()
    profile: Profile = "compact"
    knowledge: bool = True
    max_tokens: Count = 60_000
    max_length: Positive = 4096
    epochs: Positive = 1
    batch_size: Positive = 2
    learning_rate: Annotated[float, Meta(gt=0)] = 2e-4


class EvalConfig(Section, frozen=True):
    problems: Positive = 40
    environments: tuple[str, ...] = ()
    levels: Annotated[tuple[Level, ...], Meta(min_length=1)] = (0,)


class Config(Section, frozen=True):
    shop: ShopConfig = ShopConfig()
    privacy: PrivacyConfig = PrivacyConfig()
    tools: ToolsConfig = ToolsConfig()
    environments: EnvironmentsConfig = EnvironmentsConfig()
    knowledge: KnowledgeConfig = KnowledgeConfig()
    build: BuildConfig = BuildConfig()
    gate: GateConfig = GateConfig()
    train: TrainConfig = TrainConfig()
    eval: EvalConfig = EvalConfig()


def load_config(path: Path) -> Config:
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        _refuse_unknown_keys(settings)
        return msgspec.convert(settings, Config)
    except ValueError as error:
        raise InputError(f"{path}: {str(error).replace('`$.', '`')}") from error


def _refuse_unknown_keys(settings: dict[str, Any]) -> None:
    sections = {field.name: field.type for field in msgspec.structs.fields(Config)}
    keys = [f"{name}.{key}" for name, type_ in sections.items() for key in type_.__struct_fields__]
    for name, value in settings.items():
        if name not in sections:
            _refuse(name, list(sections) if isinstance(value, dict) else keys)
        for key in value if isinstance(value, dict) else ():
            if f"{name}.{key}" not in keys:
                _refuse(f"{name}.{key}", keys)


def _refuse(key: str, valid: list[str]) -> None:
    # A valid key under the wrong heading is nearer than any other spelling.
    moved = [other for other in valid if other.rpartition(".")[2] == key.rpartition(".")[2]]
    raise ValueError(f"unknown key `{key}`. Did you mean `{nearest(key, moved or valid)}`?")
