"""When to stop a model that only calls tools. One that is lost can go on for ever."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from shopcorpus.schemas.conversation import Call, Message

MAX_SILENT_STEPS = 24
"""Assistant messages in a row with no word to the customer."""
MAX_FAILED_STEPS = 5
"""Those in a row in which every call fails."""
MAX_REPEATS = 4
"""Times that a step and its results come up among them: the model is going round in circles."""

Lost = Literal["too many steps", "too many errors"]


class Patience:
    """Lasts from a message of the customer's to the reply."""

    def __init__(self) -> None:
        self._steps: Counter[str] = Counter()
        self._failed = 0

    def spend(self, calls: Sequence[Call], results: Sequence[Message]) -> Lost | None:
        """Count a step. Returns why it must be the last, if it must."""
        failed = all(result.content.startswith('{"error"') for result in results)
        self._failed = self._failed + 1 if failed else 0
        if self._failed >= MAX_FAILED_STEPS:
            return "too many errors"
        step = repr(([(c.name, c.arguments) for c in calls], [r.content for r in results]))
        self._steps[step] += 1
        circles = not failed and self._steps[step] >= MAX_REPEATS
        return "too many steps" if circles or self._steps.total() >= MAX_SILENT_STEPS else None
