"""What a log itself says of its turns and dialogues: weights, labels, preferences and scores."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from shopcorpus.ingest.ratings import RATING, liked
from shopcorpus.schemas.conversation import Dialogue, Message, Score

NO_WEIGHT = "weight: 0"
HISTORY = "history of a judged reply"
LED_TO_BAD = "led to a bad reply"

_KTO = "label"
_STRAYS = 0.02
"""The share of ratings that may be off their scale, as a slip is."""


def verdict(scores: Iterable[Score]) -> bool | None:
    """One bad score is enough: a helpful answer may still be a false one."""
    return min((score.liked for score in scores if score.liked is not None), default=None)


def turn_verdict(message: Message) -> bool | None:
    own = verdict(message.scores)
    return True if own is None and message.rejected else own


def dialogue_verdict(dialogue: Dialogue, best: int) -> bool | None:
    """`best` is the top of the scale for a rating that ingest did not read."""
    scores = dialogue.scores
    if dialogue.rating and not any(score.name == RATING for score in scores):
        is_liked = False if dialogue.rating.strip() == "-1" else liked(dialogue.rating, best)
        scores += (Score(RATING, dialogue.rating, is_liked),)
    return verdict(scores)


def is_curated(message: Message) -> bool:
    """Whether it is the reply of a KTO or DPO row, which someone made for training as it stands."""
    labels = (score for score in message.scores if score.name == _KTO)
    return bool(message.rejected) or verdict(labels) is not None


def is_made_for_training(dialogue: Dialogue) -> bool:
    """Whether someone chose which of its turns are to be learnt."""
    return any(message.flag == NO_WEIGHT or is_curated(message) for message in dialogue.messages)


def is_judged(dialogue: Dialogue) -> bool:
    return any(m.flag == NO_WEIGHT or turn_verdict(m) is not None for m in dialogue.messages)


def with_verdicts(turns: Sequence[Message]) -> list[Message]:
    """The turns with the rewards of their own feedback, where no person has labelled them."""
    marked = list(turns)
    has_curated = is_bad_answer = False
    for at in reversed(range(len(turns))):
        turn, own = turns[at], turn_verdict(turns[at])
        if turn.role == "user":
            is_bad_answer = False
        if turn.role != "assistant":
            continue
        if turn.reward is None and turn.flag not in (NO_WEIGHT, "bot"):
            if own is not None:
                marked[at] = replace(turn, reward=float(own), reward_source="rating")
            elif (has_curated or is_bad_answer) and turn.flag in ("", "canned"):
                marked[at] = replace(turn, flag=HISTORY if has_curated else LED_TO_BAD)
        has_curated |= is_curated(turn)
        is_bad_answer |= own is False
    return marked


def shown_tops(ratings: Iterable[tuple[str, str]]) -> dict[str, int]:
    """Of (source, rating): the top of each source's scale, if its numbers show that it is not 5."""
    numbers: dict[str, Counter[float]] = defaultdict(Counter)
    for source, rating in ratings:
        with suppress(ValueError):
            number = float(rating)
            numbers[source][number] += 1
    return {source: top for source, found in numbers.items() if (top := _top(found))}


def _top(numbers: Counter[float]) -> int | None:
    def holds(top: int) -> bool:
        return sum(n for value, n in numbers.items() if value > top) <= _STRAYS * numbers.total()

    if holds(1):
        return 1 if min(numbers) < 1 else None  # Only ones could be thumbs up, or one star each.
    if holds(5) or any(101 <= abs(value) <= 103 for value in numbers):  # The latter is Freshdesk's.
        return None
    return next(filter(holds, (10, 100)), None)
