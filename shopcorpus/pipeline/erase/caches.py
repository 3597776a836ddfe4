"""What each host works out for itself from customers' words: all its caches, and the index."""

from collections.abc import Collection

from shopcorpus.knowledge_base.vectors import erase_vectors, vector_owners
from shopcorpus.pipeline.engines import erase_replies, reply_customers
from shopcorpus.pipeline.erase.stores import erase_index
from shopcorpus.pipeline.reuse import erase_prepared
from shopcorpus.warehouse.erasures import keyed
from shopcorpus.warehouse.transaction import require_key
from shopcorpus.warehouse.workspace import Workspace


def cache_key(workspace: Workspace, customer: str) -> str:
    """Unlike the hash that keeps a customer out, since bystanders lose cache entries too."""
    return keyed(workspace.key, f"cached {customer}")


def erase_cached(workspace: Workspace, customers: Collection[str]) -> int:
    amount = erase_replies(workspace, *customers) + erase_vectors(workspace, *customers)
    erase_prepared(workspace)
    erase_index(workspace)
    return amount


def erase_hashed(workspace: Workspace, hashes: Collection[str]) -> None:
    """The same, on a host that knows of an erasure only from the manifest."""
    if known := reply_customers(workspace) | vector_owners(workspace):
        # With another key, none would match.
        require_key(workspace.warehouse.bare_head(), workspace.key)
    erase_cached(workspace, [name for name in known if cache_key(workspace, name) in hashes])
