"""What problems are made from, loaded from a workspace."""

from collections.abc import Sequence

from shopcorpus.errors import InputError, nearest
from shopcorpus.schemas.catalog import Product
from shopcorpus.shop.state import Shop
from shopcorpus.shop.toolbox import Toolbox
from shopcorpus.synthetic.environment import environments
from shopcorpus.synthetic.problems import World
from shopcorpus.warehouse.snapshot import Snapshot
from shopcorpus.warehouse.workspace import Workspace


def load_world(workspace: Workspace, snapshot: Snapshot) -> World:
    return World(Shop(snapshot.rows(Product)), Toolbox.standard())


def known_environments(names: Sequence[str]) -> list[str]:
    """The names, checked; or every environment's, if none is given."""
    for name in names:
        if name not in environments():
            raise InputError(
                f"No environment is called {name}. Did you mean {nearest(name, environments())}?"
            )
    return list(names or environments())
