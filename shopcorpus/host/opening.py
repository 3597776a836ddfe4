"""Opening a workspace for a command or a flow run."""

from pathlib import Path

from shopcorpus.warehouse.manifest import DamageError
from shopcorpus.warehouse.workspace import Workspace

_FOLLOWED = Path("cache", "erasures-1.txt")


def open_workspace(root: Path) -> Workspace:
    """With a bucket, this host's caches first lose the customers whom other hosts have erased."""
    workspace = Workspace.open(root)
    if workspace.config.storage.url:
        follow_erasures(workspace)
    return workspace


def follow_erasures(workspace: Workspace) -> None:
    path = workspace.root / _FOLLOWED
    followed = path.read_text(encoding="utf-8").split() if path.exists() else []
    try:
        erasures = workspace.warehouse.log.newest().erasures
    except DamageError:
        return  # It is left for `verify` to describe.
    if new := [erasure for erasure in erasures if erasure.id not in followed]:
        from shopcorpus.host.caches import erase_hashed

        erase_hashed(workspace, {hashed for erasure in new for hashed in erasure.cached})
        path.parent.mkdir(exist_ok=True)
        path.write_text("\n".join(erasure.id for erasure in erasures), encoding="utf-8")
