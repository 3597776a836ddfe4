"""What a person thought of one assistant turn."""

from shopcorpus.schemas.row import Row


class Label(Row, kw_only=True, frozen=True):
    """Its id hashes `subject` and `turn`, so a later label of a turn replaces the earlier one."""

    subject: str
    """The id of a dialogue or of an example."""
    turn: str
    """A fingerprint of the turn. Positions move when exports are merged, and this does not."""
    position: int
    """Where the turn stood when it was labelled."""
    good: bool
    customer_id: str | None = None
