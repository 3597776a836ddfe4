"""Commands that move a workspace to a bucket, and back."""

from pathlib import Path

import click

from shopcorpus.cli.common import emit, json_option
from shopcorpus.plurals import counted


@click.group()
def storage() -> None:
    """Move the warehouse and the models to an S3 bucket, or back."""


@storage.command()
@json_option
@click.pass_obj
def push(root: Path, as_json: bool) -> None:
    """Move them from this folder to storage.url, which must be empty."""
    from shopcorpus.warehouse.bucket.moving import push
    from shopcorpus.warehouse.workspace import Workspace

    moved = push(Workspace.unattached(root))
    text = (
        f"Moved {counted(moved.files, 'file')}, {moved.bytes / 1e6:,.1f} MB. The workspace is in "
        f"{moved.url}.\nAnother host needs shopcorpus.toml, the AWS_* keys, and secret.key's "
        "text as SHOPCORPUS_KEY."
    )
    emit(as_json, moved, text)


@storage.command()
@json_option
@click.pass_obj
def pull(root: Path, as_json: bool) -> None:
    """Copy them from storage.url to this folder, to go on without the bucket."""
    from shopcorpus.host.opening import follow_erasures
    from shopcorpus.warehouse.bucket.moving import pull
    from shopcorpus.warehouse.workspace import Workspace

    moved = pull(Workspace.unattached(root), follow_erasures)
    text = (
        f"Copied {counted(moved.files, 'file')}, {moved.bytes / 1e6:,.1f} MB. "
        f"Empty storage.url to go on here.\n"
        f"{moved.url} is as it was, and erasures made here will not reach it."
    )
    emit(as_json, moved, text)


COMMANDS = (storage,)
