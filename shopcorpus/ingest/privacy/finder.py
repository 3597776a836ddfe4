"""Finds the details in the texts of one dialogue, using what each shows about the others."""

import re

from shopcorpus.ingest.privacy.known import Known
from shopcorpus.ingest.privacy.rules import Rules
from shopcorpus.ingest.privacy.text import ANY_LABEL, ASKS, LABELS, Text

_NAME = LABELS["name"]
_ASKS_OTHER_NAME = re.compile(r"(?i)(?:my|product|item|brand|user|street) name|name of")
_ASKS_WHO = re.compile(r"(?i)\bwhom? (?:am i|do i have)")
_ASKS_PHONE = re.compile(r"(?i)\b(?:best|good|your|callback) number")
_JOINERS = re.compile(r"(?<=[^\W\d_])[-_+=.]|[-_+=](?=[^\W\d_])")
# How many of the customer's messages a question stays open for.
_PATIENCE = 4


class Finder:
    """Follows one dialogue: what the agent has asked for, and which details have come up."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._asked = 0
        self._answers = 0
        self.texts: list[Text] = []
        self.known = Known()

    def message(self, content: str, role: str) -> Text:
        """Examine the next text. With the role `any`, it may both ask and answer."""
        if role == "user" or role == "any":
            self._answers += 1
            asked = self._asked if self._answers <= _PATIENCE else 0
            text = self._rules.message(content, role, asked)
            if asked & _NAME and any(find[2] == "name" for find in text.finds):
                self._asked &= ~_NAME
        else:
            text = self._rules.message(content, role, 0)
        if text.signals & (ANY_LABEL | ASKS) and role in ("assistant", "any"):
            self._note_question(content, text.signals & ANY_LABEL)
        self.texts.append(text)
        return text

    def field(self, value: str, kind: str) -> Text:
        text = self._rules.field(value, kind)
        self.texts.append(text)
        return text

    def file_name(self, path: str) -> Text:
        """Examine a file's name or URL, where other marks stand for spaces between words."""
        folder, slash, name = path.rpartition("/")
        spaced = name if "@" in name else _JOINERS.sub(" ", name)
        text = self.message(folder + slash + spaced, "note")
        text.original = path
        return text

    def spread(self) -> None:
        """Claim every other mention of what has been found. Call this last."""
        self.known.spread(self.texts)

    def _note_question(self, content: str, labels: int) -> None:
        if labels & _NAME and content.count("name") == 1 and _ASKS_OTHER_NAME.search(content):
            labels &= ~_NAME
        elif not labels and _ASKS_WHO.search(content):
            labels = _NAME
        elif not labels and _ASKS_PHONE.search(content):
            labels = LABELS["phone"]
        if labels:
            self._asked = labels if self._answers else self._asked | labels
            self._answers = 0
