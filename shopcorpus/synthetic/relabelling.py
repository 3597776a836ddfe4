"""A person's labels on generated examples, which overrule the verifier's."""

from collections.abc import Iterable

from msgspec.structs import replace

from shopcorpus.dialogues.labels import Labels, labelled
from shopcorpus.schemas.conversation import Message
from shopcorpus.schemas.corpus import Example, Pair


def relabelled(example: Example, labels: Labels) -> Example:
    """A labelled turn is trained on, as good or as bad, whatever it was before."""
    if example.id not in labels:
        return example
    messages = tuple(
        replace(message, train=True, flag="") if message.reward_source == "label" else message
        for message in labelled(example.id, example.messages, labels)
    )
    if messages == example.messages:
        return example
    # A reward of 1 says that it solves the problem, which a forgiven mistake does not.
    reward = 0.0 if any(m.train and m.reward == 0 for m in messages) else example.reward or None
    # Segments hold their own, rewritten copies of the turns, so the plain messages are exported.
    return replace(example, messages=messages, reward=reward, segments=())


def is_contradicted(pair: Pair, examples: Iterable[Example]) -> bool:
    """Whether a person marked its chosen side bad, or its rejected side good."""
    at = len(pair.messages)
    turns = (example.messages[at] for example in examples if at < len(example.messages))
    return any(
        _act(turn) == _act(pair.rejected if turn.reward else pair.chosen)
        for turn in turns
        if turn.reward_source == "label"
    )


def _act(message: Message) -> object:
    return message.content, [(call.name, call.arguments) for call in message.calls]
