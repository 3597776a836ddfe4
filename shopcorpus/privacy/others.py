"""The texts of a message beside its content. They are read, and put back, in one order."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import msgspec
from msgspec.structs import replace

from shopcorpus.privacy.fields import fields, looks_like_json
from shopcorpus.privacy.finder import Finder
from shopcorpus.privacy.rules import claim_forms
from shopcorpus.privacy.text import Text
from shopcorpus.privacy.writing import Json
from shopcorpus.schemas.conversation import Answer, Message, Score

A = TypeVar("A", Message, Answer)

# JSON inside a JSON string is common, as in a call whose arguments were encoded twice.
_MAX_NESTING = 3
_MAX_GRADE = 6
"""Characters. A longer number may be a phone's."""


def read_text(
    finder: Finder, content: str, role: str, depth: int = 0, key: str = ""
) -> Text | Json:
    if depth > _MAX_NESTING or not looks_like_json(content):
        return finder.value(content, role, key)
    return Json(
        content,
        [
            (field, finder.field(field.value, field.kind))
            if field.kind and not looks_like_json(field.value)
            else (field, read_text(finder, field.value, "tool", depth + 1, field.key))
            for field in fields(content)
        ],
    )


def read_others(finder: Finder, message: Message) -> list[Text | Json]:
    texts = _read_steps(finder, message)
    for media in message.media:
        texts += (finder.file_name(media.name), finder.file_name(unquote(media.url)))
    for answer in message.rejected:
        texts += (read_text(finder, answer.content, "assistant"), *_read_steps(finder, answer))
    return [*texts, *read_scores(finder, message.scores)]


def with_others(message: Message, new: Iterator[str]) -> Message:
    message, media = _with_steps(message, new), []
    for item in message.media:
        name, url = next(new), next(new)
        url = item.url if url == unquote(item.url) else quote(url, safe=":/?&=#@+,;")
        media.append(replace(item, name=name, url=url))
    rejected = tuple(_with_steps(replace(a, content=next(new)), new) for a in message.rejected)
    scores = with_scores(message.scores, new)
    return replace(message, media=tuple(media), rejected=rejected, scores=scores)


def read_scores(finder: Finder, scores: Sequence[Score]) -> list[Text]:
    """A value may be a customer's comment. A name is a programmer's, so only sure forms count."""
    texts: list[Text] = []
    for score in scores:
        claim_forms(name := Text.of(score.name))
        is_grade = len(score.value) <= _MAX_GRADE or score.value[1:2] == "."
        is_grade = is_grade and not any(map(str.isalpha, score.value))
        texts += (name, Text.of(score.value) if is_grade else finder.message(score.value, "note"))
    return texts


def with_scores(scores: Sequence[Score], new: Iterator[str]) -> tuple[Score, ...]:
    return tuple(replace(score, name=next(new), value=next(new)) for score in scores)


def _read_steps(finder: Finder, turn: Message | Answer) -> list[Text | Json]:
    arguments = (msgspec.json.encode(call.arguments).decode() for call in turn.calls)
    return [
        finder.message(turn.thought, "note"),
        *(read_text(finder, a, "tool") for a in arguments),
    ]


def _with_steps(turn: A, new: Iterator[str]) -> A:
    thought = next(new)
    calls = tuple(
        replace(call, arguments=msgspec.json.decode(next(new), type=dict[str, Any]))
        for call in turn.calls
    )
    return replace(turn, thought=thought, calls=calls)
