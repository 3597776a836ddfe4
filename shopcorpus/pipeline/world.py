"""What problems are made from, loaded from a workspace."""

from collections.abc import Sequence

from shopcorpus.errors import InputError, nearest
from shopcorpus.pipeline.shops import load_shop, load_toolbox
from shopcorpus.synthetic.environment import environments
from shopcorpus.synthetic.problems import World
from shopcorpus.warehouse.snapshot import Snapshot
from shopcorpus.warehouse.workspace import Workspace


def load_world(workspace: Workspace, snapshot: Snapshot) -> World:
    return World(load_shop(workspace, snapshot), load_toolbox(workspace))


def known_environments(names: Sequence[str]) -> list[str]:
    """The names, checked; or every environment's, if none is given."""
    for name in names:
        if name not in environments():
            raise InputError(
                f"No environment is called {name}. Did you mean {nearest(name, environments())}?"
            )
    return list(names or environments())
