"""A recipe is a file of `[train]` settings. Ours are beside this module."""

import tomllib
from pathlib import Path
from typing import Any

import msgspec

from shopcorpus.errors import InputError
from shopcorpus.schemas.config import TrainConfig, load_config

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def with_recipe(config: TrainConfig, recipe: str) -> TrainConfig:
    """`recipe` is a built-in one's name, or a path. What it does not set stays as it is."""
    if not (path := BUILT_IN.get(recipe, Path(recipe))).is_file():
        raise InputError(f"No recipe `{recipe}`. Give a file, or one of: {', '.join(BUILT_IN)}.")
    load_config(path)  # It names the key that is wrong.
    tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    if set(tables) != {"train"}:
        raise InputError(f"{path}: a recipe must have [train] settings, and no others.")
    return updated(config, tables["train"])


def updated(config: TrainConfig, settings: dict[str, Any]) -> TrainConfig:
    merged = msgspec.to_builtins(config)
    for key, value in settings.items():
        merged[key] = merged[key] | value if isinstance(value, dict) else value
    try:
        return msgspec.convert(merged, TrainConfig)
    except msgspec.ValidationError as error:
        raise InputError(f"{str(error).replace('`$.', '`train.')}.") from error
