"""A version records the settings, tools and rules that it was built with."""

from collections.abc import Iterator
from typing import Any

import msgspec

from shopcorpus.schemas.config import Config
from shopcorpus.schemas.corpus import Recipe
from shopcorpus.synthetic.scenario import World
from shopcorpus.warehouse.snapshot import Snapshot

# The others do not bear on a version. [models] could also hold an address with a secret in it.
_SECTIONS = ("shop", "tools", "environments", "knowledge", "agent", "logs", "build", "gate")


def recipe(config: Config, world: World) -> Iterator[Recipe]:
    parts = {
        "settings": {name: getattr(config, name) for name in _SECTIONS},
        "tools": world.toolbox.schemas(),
        "rules": {id_: rule.entry for id_, rule in world.rulebook.rules.items()},
    }
    for name, value in parts.items():
        yield Recipe(id=name, value=msgspec.json.encode(value).decode())


def tools_of(version: Snapshot) -> list[dict[str, Any]]:
    """The schemas that its examples' calls were made to, whatever has been renamed since."""
    (row,) = (row for row in version.rows(Recipe) if row.id == "tools")
    return msgspec.json.decode(row.value, type=list[dict[str, Any]])
