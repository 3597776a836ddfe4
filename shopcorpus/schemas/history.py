"""What the warehouse remembers besides its rows: where versions went, and who was erased."""

from datetime import datetime

from shopcorpus.schemas.row import Record


class Export(Record, kw_only=True, frozen=True):
    version: str
    format: str
    folder: str
    """Relative to the workspace if it is inside it."""


class Erasure(Record, kw_only=True, frozen=True, omit_defaults=False):
    """That a customer was erased. Nothing in it says who."""

    id: str
    erased_at: datetime
    finished: bool
    """False from the commit that amends the versions until every other store is clear too."""
    keys: tuple[str, ...]
    """Keyed hashes of their ids and e-mail addresses, by which later ingests leave them out."""
    versions: tuple[str, ...]
    """Those that were amended."""
    models: tuple[str, ...]
    exports: tuple[Export, ...]
    """Those that had their data."""
    cached: tuple[str, ...] = ()
    """Keyed hashes of those whose cache entries go, for the other hosts that share a bucket."""
