"""The first step of an erasure. It is apart from the rest, which takes seconds to import."""

from collections.abc import Iterator
from contextlib import contextmanager

from shopcorpus.errors import InputError
from shopcorpus.warehouse.erasures import as_given
from shopcorpus.warehouse.transaction import require_key
from shopcorpus.warehouse.workspace import Workspace


@contextmanager
def confirmed(workspace: Workspace, customer: str, *, preview: bool) -> Iterator[None]:
    """From here on the data is refused, until an erasure of this customer has cleared it."""
    if not customer.strip():
        raise InputError("--customer is empty. Give the customer's id or e-mail address.")
    warehouse = workspace.warehouse
    require_key(warehouse.bare_head(), workspace.key)
    hold = None if preview else warehouse.erasing.begin(as_given(workspace.key, customer))
    try:
        yield
    finally:
        del hold  # An error's traceback would keep it, and the erasure would seem to be running.
