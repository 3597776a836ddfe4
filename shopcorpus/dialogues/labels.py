"""How a person's label finds its turn again."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from shopcorpus.schemas.conversation import Dialogue, Message
from shopcorpus.schemas.corpus import Example
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.labels import Label, fingerprints

Labels = Mapping[str, Mapping[str, bool]]
"""Whether a turn is good, by subject and fingerprint."""


def label_of(subject: Dialogue | Example, position: int, good: bool) -> Label:
    """Raises ValueError unless an assistant message stands at this position."""
    messages = subject.messages
    if not 0 <= position < len(messages):
        raise ValueError(f"the positions there go from 0 to {len(messages) - 1}")
    if (role := messages[position].role) != "assistant":
        raise ValueError(f"position {position} has the role `{role}`; they count from 0")
    turn = fingerprints(messages)[position]
    return Label(
        id=stable_id("label", subject.id, turn),
        subject=subject.id,
        turn=turn,
        position=position,
        good=good,
        customer_id=subject.customer_id,
    )


def indexed(labels: Iterable[Label]) -> Labels:
    found: dict[str, dict[str, bool]] = {}
    for label in labels:
        found.setdefault(label.subject, {})[label.turn] = label.good
    return found


def labelled(subject: str, messages: Sequence[Message], labels: Labels) -> list[Message]:
    """The messages of a dialogue or an example, with the rewards that its labels give."""
    marked = list(messages)
    if own := labels.get(subject):
        for position, turn in fingerprints(messages).items():
            if turn in own:
                reward = float(own[turn])
                marked[position] = replace(marked[position], reward=reward, reward_source="label")
    return marked
