"""The cap on replies that recur word for word.

Each use of a reply has a rank, which is a hash. The uses of lowest rank keep their loss, so a
dialogue's fate depends on one number per reply and not on the order of the others.
"""

import re
from array import array
from collections.abc import Iterable, Mapping

import numpy as np
from msgspec.structs import replace

from shopcorpus.schemas.conversation import Dialogue, Message
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.labels import anonymous

Ceilings = dict[int, int]
"""For each reply that is over the cap, the highest rank that keeps its loss. It holds no text."""

_NUMBER = re.compile(r"\d+")
_WORD = re.compile(r"\w+")


def ceilings(dialogues: Iterable[Dialogue], cap: int) -> Ceilings:
    uses = array("q")
    for dialogue in dialogues:
        for reply in set(filter(None, map(_reply, dialogue.messages))):
            uses.extend((reply, _rank(reply, dialogue)))
    replies, ranks = np.frombuffer(uses, np.int64).reshape(-1, 2).T
    order = np.lexsort((ranks, replies))
    found, starts, counts = np.unique(replies[order], return_index=True, return_counts=True)
    over = counts > cap
    last_kept = ranks[order][starts[over] + cap - 1]
    return dict(zip(found[over].tolist(), last_kept.tolist(), strict=True))


def capped(message: Message, dialogue: Dialogue, limits: Mapping[int, int]) -> Message:
    """The message, flagged if it is a use past the cap."""
    reply = _reply(message) if limits and not message.flag else 0
    is_over = reply in limits and _rank(reply, dialogue) > limits[reply]
    return replace(message, flag="canned") if is_over else message


def _reply(message: Message) -> int:
    """The same whatever names, numbers and punctuation a macro was filled in with."""
    is_untrained = message.automated == "bot" and not message.model
    if message.role != "assistant" or message.calls or is_untrained:
        return 0
    words = _WORD.findall(_NUMBER.sub("0", anonymous(message).lower()))
    return _hash(words) if words else 0


def _rank(reply: int, dialogue: Dialogue) -> int:
    return _hash(reply, dialogue.id)


def _hash(*key: object) -> int:
    return int(stable_id(*key), 16) >> 1
