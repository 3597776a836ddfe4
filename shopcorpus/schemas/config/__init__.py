"""The settings in `shopcorpus.toml`. A commented file beside each module explains its keys."""

import tomllib
from pathlib import Path
from typing import Any

import msgspec

from shopcorpus.errors import InputError, nearest
from shopcorpus.schemas.config.agent import AgentConfig
from shopcorpus.schemas.config.aim import AimConfig
from shopcorpus.schemas.config.build import BuildConfig, TeacherConfig
from shopcorpus.schemas.config.cluster import ClusterConfig
from shopcorpus.schemas.config.eval import EvalConfig, PromotionConfig
from shopcorpus.schemas.config.gate import GateConfig
from shopcorpus.schemas.config.knowledge import KnowledgeConfig
from shopcorpus.schemas.config.logs import LogsConfig
from shopcorpus.schemas.config.loop import LoopConfig
from shopcorpus.schemas.config.media import MediaConfig
from shopcorpus.schemas.config.models import LaunchConfig, ModelConfig
from shopcorpus.schemas.config.section import MAX_LEVEL, Profile, Section
from shopcorpus.schemas.config.serve import ServeConfig
from shopcorpus.schemas.config.shop import (
    EnvironmentsConfig,
    PrivacyConfig,
    ShopConfig,
    ToolsConfig,
)
from shopcorpus.schemas.config.storage import StorageConfig
from shopcorpus.schemas.config.train import PreferenceConfig, RlConfig, TrainConfig

__all__ = [
    "MAX_LEVEL",
    "AgentConfig",
    "BuildConfig",
    "Config",
    "EnvironmentsConfig",
    "EvalConfig",
    "GateConfig",
    "KnowledgeConfig",
    "LogsConfig",
    "MediaConfig",
    "ModelConfig",
    "PrivacyConfig",
    "Profile",
    "PromotionConfig",
    "Section",
    "ServeConfig",
    "ShopConfig",
    "TeacherConfig",
    "ToolsConfig",
    "TrainConfig",
    "load_config",
    "template",
]

_HEADING = "# The settings of this shopcorpus workspace. The values shown are the defaults.\n"


class Config(Section, frozen=True):
    shop: ShopConfig = ShopConfig()
    privacy: PrivacyConfig = PrivacyConfig()
    tools: ToolsConfig = ToolsConfig()
    environments: EnvironmentsConfig = EnvironmentsConfig()
    models: dict[str, ModelConfig] = {}
    knowledge: KnowledgeConfig = KnowledgeConfig()
    agent: AgentConfig = AgentConfig()
    media: MediaConfig = MediaConfig()
    logs: LogsConfig = LogsConfig()
    build: BuildConfig = BuildConfig()
    teacher: TeacherConfig = TeacherConfig()
    gate: GateConfig = GateConfig()
    train: TrainConfig = TrainConfig()
    eval: EvalConfig = EvalConfig()
    promotion: PromotionConfig = PromotionConfig()
    serve: ServeConfig = ServeConfig()
    aim: AimConfig = AimConfig()
    loop: LoopConfig = LoopConfig()
    cluster: ClusterConfig = ClusterConfig()
    storage: StorageConfig = StorageConfig()


def template() -> str:
    """The file that `init` writes."""
    modules = (section.__module__.rpartition(".")[2] for section in _sections().values())
    files = (Path(__file__).with_name(f"{module}.toml") for module in dict.fromkeys(modules))
    return "\n".join([_HEADING, *(file.read_text(encoding="utf-8") for file in files)])


def load_config(path: Path) -> Config:
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        _refuse_unknown_keys(settings | {"models": {}}, _sections())
        if isinstance(train := settings.get("train"), dict):
            inner = {"preference": PreferenceConfig, "rl": RlConfig}
            _refuse_unknown_keys(
                {f"train.{name}": train.get(name) for name in inner},
                {f"train.{name}": section for name, section in inner.items()},
            )
        if isinstance(models := settings.get("models"), dict):
            for name, table in models.items():
                _check_model(name, table)
        return msgspec.convert(settings, Config)
    except ValueError as error:
        raise InputError(f"{path}: {str(error).replace('`$.', '`')}") from error


def _sections() -> dict[str, Any]:
    fields = msgspec.structs.fields(Config)
    return {field.name: field.type for field in fields} | {"models": ModelConfig}


def _check_model(name: str, table: object) -> None:
    """One by one, since msgspec's errors leave out the name of a table like these."""
    if not isinstance(table, dict):
        raise ValueError(f"`models.{name}` must be in a table of its own: [models.NAME]")
    if secrets := [key for key in table if key in ("key", "api_key", "token")]:
        _refuse(f"models.{name}.{secrets[0]}", [f"models.{name}.key_variable"])
    model, launch = f"models.{name}", f"models.{name}.launch"
    _refuse_unknown_keys(
        {model: table, launch: table.get("launch")}, {model: ModelConfig, launch: LaunchConfig}
    )
    try:
        msgspec.convert(table, ModelConfig)
    except ValueError as error:
        raise ValueError(f"[{model}]: {error}") from error


def _refuse_unknown_keys(settings: dict[str, Any], sections: dict[str, Any]) -> None:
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
