"""A version records the settings, tools and rules that it was built with."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

import msgspec

from shopcorpus.agent.prompt import Prompt
from shopcorpus.schemas.catalog import Product
from shopcorpus.schemas.config import Config
from shopcorpus.schemas.corpus import Recipe
from shopcorpus.shop.catalog import Catalog
from shopcorpus.synthetic.scenario import World
from shopcorpus.training.rows import Rows
from shopcorpus.warehouse.snapshot import Snapshot
from shopcorpus.warehouse.workspace import Workspace

# The others do not bear on a version. [models] could also hold an address with a secret in it.
_SECTIONS = ("shop", "tools", "environments", "knowledge", "agent", "logs", "build", "gate")
_MOST_LOGGED_TOOLS = 30


def recipe(config: Config, world: World) -> Iterator[Recipe]:
    parts = {
        "settings": {name: getattr(config, name) for name in _SECTIONS},
        "tools": world.toolbox.schemas(),
        "rules": {id_: rule.entry for id_, rule in world.rulebook.rules.items()},
    }
    for name, value in parts.items():
        yield Recipe(id=name, value=msgspec.json.encode(value).decode())


def logged_tools(used: Counter[bytes]) -> Recipe:
    """`used` counts the examples by the JSON of each logged tool's schema."""
    common = sorted(used, key=lambda schema: (-used[schema], schema))[:_MOST_LOGGED_TOOLS]
    return Recipe(id="logged_tools", value=f"[{b','.join(sorted(common)).decode()}]")


def rows_of(
    workspace: Workspace, version: Snapshot, prompt: Prompt, *, markers: bool = True
) -> Rows:
    """With the tools that the version's calls were made to, whatever has been renamed since."""
    parts = {row.id: msgspec.json.decode(row.value) for row in version.rows(Recipe)}
    products = cache(lambda: Catalog(version.rows(Product)))
    return Rows(prompt, parts["tools"], workspace.config, markers, parts["logged_tools"], products)
