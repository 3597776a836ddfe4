"""What tells a workspace from the others on one Prefect server."""

import re

from shopcorpus.schemas.ids import stable_id
from shopcorpus.warehouse.workspace import Workspace


def name_of(workspace: Workspace) -> str:
    """Hosts that share a bucket arrive at the same name, wherever their folders are."""
    place = workspace.config.storage.url.rstrip("/") or ascii(str(workspace.root))
    words = re.findall(r"[a-z0-9]+", place.rpartition("/")[2].lower()[:30])
    return workspace.config.loop.name or "-".join([*words, stable_id(place)[:6]])
