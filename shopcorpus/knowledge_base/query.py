"""What selection may know of a conversation: nothing that has not been said yet."""

from datetime import date
from typing import Literal, get_args

from shopcorpus.schemas.corpus import Passage
from shopcorpus.schemas.row import Record

Kind = Literal["policy", "product", "rule"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Query(Record, frozen=True):
    """A conversation, just after a message of the customer's."""

    said: tuple[str, ...]
    """The customer's messages so far, that one last."""
    day: date | None = None
    """When it took place. None gets today's policies."""
    shown: tuple[Passage, ...] = ()
    """What it was given before. This is not repeated, and counts against its budget."""
    owner: str | None = None
    """The customer id, or else the dialogue's, by which cached vectors are erased.

    With None nothing is cached.
    """
