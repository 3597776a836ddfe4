"""Finds what a customer gave, such as an order number, for an event that does not repeat it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from shopcorpus.schemas.conversation import Message

_BETWEEN = r"(?:\W|\b(?:is|was|it's|its|would be|should be)\b|[是为]){0,12}?"
_CLAUSE_END = re.compile(r"[,.;!\n，。]|\band\b")


class Detail(NamedTuple):
    """One kind of value, and how to know it."""

    called: re.Pattern[str]
    shape: re.Pattern[str]
    labelled: re.Pattern[str]
    unasked: bool

    @classmethod
    def of(cls, called: str, shape: str, labelled_shape: str, *, unasked: bool) -> "Detail":
        # Not `\b`, which sees no edge between Chinese text and a number.
        name = rf"(?<![A-Za-z])(?i:{called})(?![A-Za-z])"
        labelled = name + _BETWEEN + _whole(labelled_shape or shape)
        return cls(re.compile(name), re.compile(_whole(shape)), re.compile(labelled), unasked)


def _whole(shape: str) -> str:
    """Not a piece of a longer word, number or address."""
    return rf"(?<![A-Za-z\d@_])(?<!\w[.-])(?P<value>{shape})(?![A-Za-z\d@_]|[.-][A-Za-z\d])"


def given(details: Mapping[str, Detail], messages: Sequence[Message]) -> dict[str, str]:
    """Each detail that has one value. Of two order numbers, nothing says which one was meant."""
    labelled: dict[str, dict[str, str]] = defaultdict(dict)
    bare: dict[str, dict[str, str]] = defaultdict(dict)
    asked: set[str] = set()
    for message in messages:
        text = message.content
        if message.role in ("user", "assistant"):
            asked |= {name for name, kind in details.items() if kind.called.search(text)}
        if message.role in ("assistant", "system"):
            continue
        for name, kind in details.items():
            for found in kind.labelled.finditer(text):
                labelled[name].setdefault(found["value"].lower().lstrip("#"), found["value"])
                text = text.replace(found[0], "\n")
        if message.role == "user":
            asked -= labelled.keys()
            for name, value in _answers(details, asked, text):
                bare[name].setdefault(value.lower().lstrip("#"), value)
                asked.discard(name)
    values = {name: list(found.values()) for name, found in (bare | labelled).items()}
    return {name: found[0] for name, found in values.items() if len(found) == 1}


def _answers(
    details: Mapping[str, Detail], asked: set[str], text: str
) -> Iterator[tuple[str, str]]:
    """The values with no label. Each goes to the first kind that was asked for and that it fits."""
    for name, kind in details.items():
        for found in kind.shape.finditer(text) if kind.unasked or name in asked else ():
            value = found["value"]
            # Mere letters are an answer only by themselves, and not as part of a sentence.
            if re.search(r"[\d@]", value) or value in map(str.strip, _CLAUSE_END.split(text)):
                yield name, value
                text = text.replace(value, "\n")
