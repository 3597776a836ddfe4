"""Whether a model's step is the one in a log: for evaluation, and as RL's reward.

A match says that the model did as the log did, not that either was right.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from shopcorpus.schemas.conversation import Call, Message
from shopcorpus.schemas.corpus import folded
from shopcorpus.schemas.evaluation import Outcome

REWARDS: dict[Outcome, float] = {
    "match": 1.0,
    "wrong arguments": 0.25,
    "wrong tool": 0.0,
    "no call": 0.0,
    "needless call": 0.0,
    "no answer": -1.0,
}

_WORD = re.compile(r"[\u3400-\u9fff]{2}|\b[^\W\d_]+\b")
_FREE_TEXT_WORDS, _OWN_WORDS = 6, 3


def outcome(
    written: Message,
    logged: Message,
    context: Sequence[Message],
    tools: Sequence[Mapping[str, Any]] = (),
) -> Outcome:
    """Calls made at once must be the log's, no more and no fewer, in any order."""
    if not written.calls and not written.content.strip():
        # What was cut off or malformed is kept as the thought.
        began_a_call = "<tool_call>" in written.thought or '"function"' in written.thought
        return "needless call" if began_a_call and not logged.calls else "no answer"
    if not logged.calls:
        return "needless call" if written.calls else "match"
    if not written.calls:
        return "no call"
    if sorted(call.name for call in written.calls) != sorted(call.name for call in logged.calls):
        return "wrong tool"
    given = " ".join([str(tools), *(m.content for m in context if m.role in ("user", "tool"))])
    return "match" if _pair_up(written.calls, logged.calls, given.casefold()) else "wrong arguments"


def _pair_up(written: Sequence[Call], logged: Sequence[Call], given: str) -> bool:
    fits = [
        [a.name == b.name and _same(a.arguments, b.arguments, given) for b in logged]
        for a in written
    ]
    # Free text lets one call fit several, so the first that fits may be another's only one.
    return bool((maximum_bipartite_matching(csr_array(fits)) >= 0).all())


def _same(ours: object, logged: object, given: str) -> bool:
    """As JSON values, but for case and spacing: 2 is 2.0, and neither "2" nor true."""
    if isinstance(ours, str) and isinstance(logged, str):
        return folded(ours) == folded(logged) or (bool(ours.strip()) and _is_free(logged, given))
    if isinstance(ours, dict) and isinstance(logged, dict):
        return ours.keys() == logged.keys() and all(_same(ours[k], logged[k], given) for k in ours)
    if isinstance(ours, list) and isinstance(logged, list):
        pairs = zip(ours, logged, strict=False)
        return len(ours) == len(logged) and all(_same(a, b, given) for a, b in pairs)
    return ours == logged and isinstance(ours, bool) == isinstance(logged, bool)


def _is_free(text: str, given: str) -> bool:
    """Whether it is the agent's own prose, such as a summary, which nobody would write alike.

    An address or a schema's choice is not: its words were given, or are names.
    """
    if len(words := _WORD.findall(text)) < _FREE_TEXT_WORDS:
        return False
    known = set(_WORD.findall(given))
    plain = {word for word in words if word == word.lower()}
    own = [word for word in plain if word.casefold() not in (known if word.islower() else given)]
    return len(own) >= _OWN_WORDS
