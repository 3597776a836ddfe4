"""The stand-ins that a stored text already has, which a second redaction must leave as they are."""

import re
from collections.abc import Sequence

from shopcorpus.privacy.stand_ins import StandIns, is_stand_in
from shopcorpus.privacy.text import Find
from shopcorpus.schemas.conversation import Message


class Standing(StandIns):
    """Only a message's content records where they are. Elsewhere they are known by their looks."""

    def __init__(self, key: bytes, messages: Sequence[Message]) -> None:
        super().__init__(key)
        self._kinds = {
            message.content[span.start : span.end]: span.kind
            for message in messages
            for span in message.stand_ins
        }
        shown = (message.content for message in messages if is_the_shops(message))
        self._text = "\n".join([*self._kinds, *shown]).casefold()
        values = sorted(filter(str.strip, self._kinds), key=len, reverse=True)
        either = "|".join(map(re.escape, values)) or "(?!)"
        self._any = re.compile(rf"(?<![A-Za-z0-9])(?:{either})(?![A-Za-z0-9])")

    def find(self, text: str) -> list[Find]:
        return [(*match.span(), self._kinds[match[0]]) for match in self._any.finditer(text)]

    def of(self, kind: str, value: str, language: str = "en") -> str:
        whole = rf"(?<![a-z0-9]){re.escape(value.casefold())}(?![a-z0-9])"
        if value in self._kinds or is_stand_in(kind, value) or re.search(whole, self._text):
            return value
        return super().of(kind, value, language)


def is_the_shops(message: Message) -> bool:
    """Made from policies or from redacted records, and not by anyone in the chat."""
    return message.observation == "executed"
