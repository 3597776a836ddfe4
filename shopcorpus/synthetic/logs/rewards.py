"""Which turns of a real dialogue are good, which are bad, and on whose word.

A label is about one turn. A verifier's reward and a rating are about the whole: praise covers each
turn that passed the checks, but blame falls on one, and the rest are not imitated.
"""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from shopcorpus.schemas.config import LogsConfig
from shopcorpus.schemas.conversation import GARBLED, Dialogue, Message, RewardSource
from shopcorpus.synthetic.logs.events import changes_something
from shopcorpus.synthetic.logs.evidence import failed, statements
from shopcorpus.synthetic.logs.words import READING, WORDS, hanzi_pairs, lowered, stems

WENT_BADLY = "dialogue went badly"

_SCORE = re.compile(r"(-?\d+(?:\.\d+)?) ?(?:(?:/|out of|of) ?(\d+))? ?(?:stars?|星|分)?")


def liked(rating: str | None, best: int) -> bool | None:
    """None for a middling rating, and for one that cannot be read."""
    text = (rating or "").strip().lower().replace("_", " ")
    if not (score := _SCORE.fullmatch(text)):
        words = WORDS["ratings"]
        return True if text in words["good"] else False if text in words["bad"] else None
    value, top = float(score[1]), int(score[2] or best)
    if not score[2] and 101 <= abs(value) <= 103:  # Freshdesk's scale, on which 100 is neutral.
        return value > 0
    if value > top or 0.4 * top < value < 0.8 * top:
        return None
    return value > 0.4 * top


def rewarded(messages: Sequence[Message], dialogue: Dialogue, config: LogsConfig) -> list[Message]:
    """The messages, flagged and labelled as they come, with `train` and the other rewards set."""
    source: RewardSource | None
    if dialogue.reward is not None:
        source, good = "verifier", dialogue.reward == 1
    elif (verdict := liked(dialogue.rating, config.best_rating)) is not None:
        source, good = "rating", verdict
    else:
        source, good = "assumed" if config.assume_good else None, True
    objected = set() if source == "verifier" else _objected_to(messages)
    blamed = set() if good else _blamed(messages, objected, is_verified=source == "verifier")
    marked = []
    for position, message in enumerate(messages):
        if message.role == "assistant" and not message.flag and message.reward is None:
            if position in blamed:
                message = replace(message, reward=0.0, reward_source=source)
            elif position in objected or not good:
                message = replace(message, flag="customer objected" if good else WENT_BADLY)
            elif source:
                message = replace(message, reward=1.0, reward_source=source)
        if message.flag == GARBLED:  # A label was given for what the agent meant.
            message = replace(message, reward=None, reward_source=None)
        is_fit = message.role == "assistant" and not message.flag
        marked.append(replace(message, train=is_fit))
    return marked


def overall(messages: Sequence[Message]) -> float | None:
    """An example's own reward: that of its worst trained turn."""
    return min((m.reward for m in messages if m.train and m.reward is not None), default=None)


def _objected_to(messages: Sequence[Message]) -> set[int]:
    found, reply = set(), None
    for position, message in enumerate(messages):
        if message.role == "assistant":
            reply = position
        elif message.role == "user" and reply:
            found |= {reply} if READING["objection"].search(lowered(message.content)) else set()
    return found


def _blamed(messages: Sequence[Message], objected: set[int], *, is_verified: bool) -> set[int]:
    if any(message.reward == 0 for message in messages):
        return set()  # A person has found the fault.
    if is_verified:
        # A verifier looks at what was changed. Where nothing was, the fault has no one step.
        refused = {m.call_id for m in messages if m.role == "tool" and failed(m)}
        acts = [
            position
            for position, message in enumerate(messages)
            if any(
                changes_something(call.name) and call.id not in refused for call in message.calls
            )
        ]
        return set(acts[:1])
    if objected:
        return objected
    # Else the answer that the customer was left with. A customer who is told no rates the rule.
    answers = [position for position, message in enumerate(messages) if _answers(message)]
    refuses = any(READING["refusal"].search(lowered(messages[at].content)) for at in answers)
    return set() if refuses else set(answers[-1:])


def _answers(message: Message) -> bool:
    """Whether an agent's turn says more than questions and courtesies."""
    if message.role != "assistant":
        return False
    text = " ".join(statements(lowered(message.content)))
    return len(stems(text)) >= 2 or len(hanzi_pairs(text)) >= 10
