"""Keeping Python's garbage collector out of the way of bulk work."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def rare_collections() -> Iterator[None]:
    """Making many rows sets off the collector, which walks the shop and every cache each time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(400_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
