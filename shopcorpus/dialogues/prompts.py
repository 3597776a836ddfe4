"""Tells a bot's instructions from the facts that were filled into its prompt for one chat.

Prompts are compared by sentence. An instruction is in every chat until someone edits it out, and a
fact comes and goes.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from msgspec.structs import replace

from shopcorpus.schemas.conversation import Dialogue, Message, Span
from shopcorpus.schemas.ids import stable_id

Retired = dict[str, frozenset[str]]
"""For each earlier edition of the prompt, its instructions that today's lacks."""

NEARLY_ALL = 0.9
_FEWEST_CUSTOMERS = 3
_SENTENCE = re.compile(r"\S[^\n]*?(?:(?<=[a-z\d)\]}]{2}[.!?])(?= +[A-Z])|(?<=[。！？])|$)", re.M)
_PLACEHOLDER = re.compile(r"\{\{? ?[\w.]+ ?\}")
_LABEL = re.compile(r"[^:：=]{1,30}[:：=](?=\s*\S)")
_DATED = re.compile(
    r"\b\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|\d月\d|\b[A-Z][a-z]{2,8}\.?(?: \d\d?(?:\w\w)?,?)? 20\d\d\b"
)
_CODE = re.compile(r"\d{4}")
OPENER = re.compile(r"#.*|<[^/>]+>|.*[:：{\[]\**")
CLOSER = re.compile(r"</[^>]+>|[}\]],?")


class Sentence(NamedTuple):
    text: str
    start: int
    stand_ins: tuple[Span, ...]

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_dated(self) -> bool:
        return bool(_DATED.search(self.text))


def logged_prompt(dialogue: Dialogue) -> Message | None:
    """The system messages that it opens with, as one."""
    text, spans = "", list[Span]()
    for message in takewhile(lambda m: m.role == "system", dialogue.messages):
        text += "\n\n" * bool(text)
        spans += (Span(s.start + len(text), s.end + len(text), s.kind) for s in message.stand_ins)
        text += message.content
    return Message("system", text, stand_ins=tuple(spans)) if text.strip() else None


def owner(dialogue: Dialogue) -> str:
    return dialogue.customer_id or dialogue.id


@lru_cache(256)
def sentences(text: str, spans: tuple[Span, ...] = ()) -> tuple[Sentence, ...]:
    return tuple(
        Sentence(
            m[0].rstrip(),
            m.start(),
            tuple(s for s in spans if s.start < m.end() and m.start() < s.end),
        )
        for m in _SENTENCE.finditer(text)
    )


def shape(sentence: str) -> str:
    """What stays the same when its value changes."""
    return label[0] if (label := _LABEL.match(sentence)) else re.sub(r"\d+", "0", sentence)


class _Comparison(NamedTuple):
    edition: str
    """Names which of today's instructions it lacks. Empty if it has them all."""
    extra: tuple[Sentence, ...]
    """What today's lacks, but for other values of today's instructions."""
    filled: frozenset[str]
    """The shapes of today's sentences that have a placeholder."""


@lru_cache(256)
def _compared(prompt: str, logged: str, spans: tuple[Span, ...]) -> _Comparison:
    own, theirs = {s.text for s in sentences(prompt)}, sentences(logged, spans)
    absent = own.difference(s.text for s in theirs)
    missing = {text for text in absent if not _PLACEHOLDER.search(text)}
    extra = []
    for sentence in (s for s in theirs if s.text not in own):
        # Redaction may have taken the shop's own name or number for a customer's.
        if sentence.stand_ins and (same := set(filter(_unredacted(sentence).fullmatch, missing))):
            missing -= same
        else:
            extra.append(sentence)
    edited = set(map(shape, missing))
    return _Comparison(
        stable_id(sorted(missing)) if missing else "",
        tuple(s for s in extra if s.stand_ins or s.is_dated or shape(s.text) not in edited),
        frozenset(shape(text) for text in absent if _PLACEHOLDER.search(text)),
    )


def _unredacted(sentence: Sentence) -> re.Pattern[str]:
    parts, at = [], 0
    for span in sorted(sentence.stand_ins, key=lambda span: span.start):
        parts.append(sentence.text[at : max(0, span.start - sentence.start)])
        at = span.end - sentence.start
    return re.compile(".{1,80}".join(map(re.escape, [*parts, sentence.text[at:]])))


def retired(prompt: str, dialogues: Iterable[Dialogue]) -> Retired:
    """An edition that too few customers had is left out, since nothing can be told of it."""
    editions: dict[str, list[tuple[datetime, str, set[str]]]] = defaultdict(list)
    plain = lru_cache(256)(lambda extra: {s.text for s in extra if not (s.stand_ins or s.is_dated)})
    latest = datetime.min.replace(tzinfo=UTC)
    for dialogue in dialogues:
        latest = max(latest, dialogue.started_at or latest)
        if logged := logged_prompt(dialogue):
            found = _compared(prompt, logged.content, logged.stand_ins)
            chat = dialogue.started_at or latest, owner(dialogue), plain(found.extra)
            editions[found.edition].append(chat)
    return {
        edition: _standing([chat[1:] for chat in sorted(chats, key=lambda chat: chat[0])])
        for edition, chats in editions.items()
        if len({chat[1] for chat in chats}) >= _FEWEST_CUSTOMERS
    }


def _standing(chats: Sequence[tuple[str, set[str]]]) -> frozenset[str]:
    """What nearly every chat had, from the first until it was last seen."""
    uses, last, customers, too_few = Counter[str](), dict[str, int](), set[str](), 0
    for number, (customer, texts) in enumerate(chats, 1):
        customers.add(customer)
        too_few += len(customers) < _FEWEST_CUSTOMERS
        uses.update(texts)
        last |= dict.fromkeys(texts, number)
    return frozenset(t for t, n in uses.items() if n > too_few and n >= NEARLY_ALL * last[t])


def up_to_date(prompt: str, logged: Message | None, earlier: Retired) -> tuple[Message, str]:
    """Today's prompt followed by this chat's own facts, and what kind of prompt was logged."""
    today = Message("system", prompt, observation="logged")
    if logged is None:
        return today, "had none"
    found = _compared(prompt, logged.content, logged.stand_ins)
    instructions = earlier.get(found.edition)

    def is_fact(sentence: Sentence) -> bool:
        text = sentence.text
        if sentence.stand_ins or sentence.is_dated or shape(text) in found.filled:
            return True
        if instructions is not None:
            return text not in instructions
        return not found.edition or bool(_LABEL.match(text) or _CODE.search(text))

    facts = _with_headings(found.extra, list(map(is_fact, found.extra)), logged.content)
    is_older = found.edition or len(facts) < len(found.extra)
    kind = "brought up to date" if is_older else "today's"
    return _followed(today, facts, logged.content), kind + " with the chat's facts" * bool(facts)


def _with_headings(extra: Sequence[Sentence], kept: list[bool], text: str) -> list[Sentence]:
    """A heading or a bracket is the same in every chat, but belongs to the facts beside it."""
    touching = [
        at for at in range(1, len(extra)) if not text[extra[at - 1].end : extra[at].start].strip()
    ]
    for at in reversed(touching):
        kept[at - 1] |= kept[at] and bool(OPENER.fullmatch(extra[at - 1].text))
    for at in touching:
        kept[at] |= kept[at - 1] and bool(CLOSER.fullmatch(extra[at].text))
    return [sentence for sentence, is_kept in zip(extra, kept, strict=True) if is_kept]


def _followed(today: Message, facts: Sequence[Sentence], logged: str) -> Message:
    """Spaced as in the log, where they stood side by side there."""
    text, spans = today.content, list[Span]()
    end = len(text) if logged.startswith(text) else None
    for fact in facts:
        gap = "\n\n" if end is None else logged[end : fact.start]
        if gap.strip():
            gap = gap[len(gap.rstrip()) :]
            gap = gap if "\n" in gap else "\n"
        text += gap
        by = len(text) - fact.start
        text, end = text + fact.text, fact.end
        inside = ((max(s.start, fact.start), min(s.end, end), s.kind) for s in fact.stand_ins)
        spans += (Span(a + by, b + by, kind) for a, b, kind in inside)
    return replace(today, content=text, stand_ins=tuple(spans))
