"""Looks through a chat for details that are neither stand-ins nor the shop's own."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from shopcorpus.schemas.conversation import Message
from shopcorpus.validators.details import cues, proofs
from shopcorpus.validators.details.decoding import decoded, squeezed

_DIGIT = re.compile(r"\d")
_NO_SHOPS = ("card", "national_id")
"""A logged prompt may give the shop's own address, number or bank account, but never these."""
_SAME_PHONE = 9
"""The last digits, which are the same with and without a country's code."""


def unexplained(messages: Sequence[Message], keep: Sequence[str]) -> Iterator[tuple[int, str, str]]:
    """Each detail's message, value and kind."""
    question = ""
    for at, message in enumerate(messages):
        if message.role == "system" and message.observation == "logged":
            found = _details(_without_stand_ins(message), "", tuple(keep))
            yield from ((at, value, kind) for value, kind in found if kind in _NO_SHOPS)
        if _is_the_shops(message):
            continue
        content = _without_stand_ins(message)
        texts = [(content, question if message.role == "user" else ""), (message.thought, "")]
        texts += [(text, "") for call in message.calls for text in _fields(call.arguments)]
        for text, asked in texts:
            for value, kind in _details(text, asked, tuple(keep)) if text else ():
                if not _is_known(value, kind, messages):
                    yield at, value, kind
        if message.role == "assistant" and content:
            question = content
        elif message.role == "user" and message.stand_ins:
            question = ""


def _is_the_shops(message: Message) -> bool:
    return message.role == "system" or message.observation == "executed"


def _is_known(value: str, kind: str, messages: Sequence[Message]) -> bool:
    """Thoughts and calls have no spans, so their stand-ins are known by standing elsewhere."""
    stand_ins = [
        (decoded(m.content[s.start : s.end]), s.kind) for m in messages for s in m.stand_ins
    ]
    if kind == "birth_date":  # A call spells it in its own way.
        born = " ".join(text for text, its_kind in stand_ins if its_kind == kind)
        if any(year in born for year in re.findall(r"\d{4}", value)):
            return True
    known = [*(text for text, _ in stand_ins), *(m.content for m in messages if _is_the_shops(m))]
    plain, edge = squeezed(value), "[a-z0-9]"
    start, plain = ("", plain[-_SAME_PHONE:]) if kind == "phone" else (f"(?<!{edge})", plain)
    in_any_spacing = start + r"[\W_]*".join(map(re.escape, plain)) + f"(?!{edge})"
    return bool(re.search(in_any_spacing, " ".join(known).casefold()))


def _without_stand_ins(message: Message) -> str:
    text = message.content
    for span in sorted(message.stand_ins, key=lambda span: -span.start):
        text = text[: span.start] + cues.STAND_IN + text[span.end :]
    return text


def _fields(value: Any, name: str = "") -> Iterator[str]:
    """An argument's name is the cue for its value."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _fields(inner, key)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _fields(inner, name)
    else:
        yield f"{name.replace('_', ' ')}: {value}"


@lru_cache(1024)
def _details(text: str, question: str, keep: Sequence[str]) -> tuple[tuple[str, str], ...]:
    """An episode's tries and pairs repeat its texts."""
    text = decoded(text)
    for kept in keep:
        text = re.sub(re.escape(decoded(kept)), cues.STAND_IN, text, flags=re.IGNORECASE)
    found = [*proofs.mailboxes(text), *proofs.link_secrets(text), *cues.names(text, question)]
    found += cues.passwords(text)
    if _DIGIT.search(text):
        found += (*proofs.ibans(text), *proofs.ip_addresses(text), *cues.details(text, question))
        found += cues.birth_dates(text, question)
    return tuple(found)
