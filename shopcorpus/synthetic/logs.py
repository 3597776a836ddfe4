"""Real dialogues as examples: one message per turn, with knowledge, and loss where it is earned."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec.structs import replace

from shopcorpus.agent.prompt import Briefing, language_of
from shopcorpus.knowledge_base.index import KnowledgeBase
from shopcorpus.schemas.conversation import Call, Dialogue, Message, Span
from shopcorpus.schemas.corpus import Example, Passage
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.row import BuildReject
from shopcorpus.synthetic.imitation import EVENT_PREFIX, is_filler, mark_trainable, went_badly

EVENT_TOOL = "back_office"
"""Stands for whatever a human agent did to cause a logged event. Calling it is never trained."""

_OPENING_CHARACTERS = 20


def log_examples(
    dialogues: Sequence[Dialogue], shop: str, knowledge: KnowledgeBase
) -> Iterator[Example | BuildReject]:
    conversations = [_turns(dialogue.messages) for dialogue in dialogues]
    openings = [_opening(turns) for turns in conversations]
    queries = [" ".join(m.content for m in opening if m.role == "user") for opening in openings]
    for dialogue, turns, opening, query, passages in zip(
        dialogues, conversations, openings, queries, knowledge.select(queries), strict=True
    ):
        system = Briefing(shop, language_of(query)).opening(query, passages)
        # Replies inside the opening get no loss: their knowledge was chosen with hindsight.
        messages = mark_trainable([system, *turns], 1 + len(opening))
        while messages and not messages[-1].train:
            messages.pop()
        if went_badly(dialogue):
            yield _reject(dialogue, "the dialogue has a bad rating or reward")
        elif not messages:
            yield _reject(dialogue, "no reply of the agent is fit to imitate")
        else:
            yield _example(dialogue, messages, passages)


def _turns(messages: Sequence[Message]) -> list[Message]:
    """What the customer and the agent said and did, from the customer's first word on."""
    kept = [m for m in messages if m.role in ("user", "assistant", "tool") and not is_filler(m)]
    turns: list[Message] = []
    events: list[Message] = []
    for message in kept:
        if message.role == "tool" and not message.call_id:
            events.append(message)
        elif message.role == "assistant" and turns:
            # Events wait for the agent's next words, so a result is always followed by a reply.
            turns += _event_steps(events, len(turns))
            turns.append(message)
            events = []
        elif message.role == "user" or turns:
            turns.append(message)
    runs = (list(run) for _, run in groupby(turns, lambda message: message.role))
    return [message for run in runs for message in _merged(run)]


def _event_steps(events: list[Message], position: int) -> list[Message]:
    if not events:
        return []
    call = Call(EVENT_TOOL, {}, f"{EVENT_PREFIX}{position}")
    result = replace(_join(events), call_id=call.id, observation="logged")
    return [Message("assistant", "", calls=(call,)), result]


def _merged(run: list[Message]) -> list[Message]:
    return run if run[0].role == "tool" else [_join(run)]


def _join(run: Sequence[Message]) -> Message:
    text = ""
    spans: list[Span] = []
    for message in run:
        text += "\n" if text and message.content else ""
        spans += [Span(s.start + len(text), s.end + len(text), s.kind) for s in message.stand_ins]
        text += message.content
    return replace(
        run[0],
        content=text,
        stand_ins=tuple(spans),
        calls=tuple(call for message in run for call in message.calls),
        media=tuple(media for message in run for media in message.media),
        automated=next((message.automated for message in run if message.automated), None),
    )


def _opening(turns: list[Message]) -> list[Message]:
    """The turns up to the customer's first message that is more than a greeting."""
    for position, turn in enumerate(turns):
        # In bytes, since a Chinese character says about as much as three letters.
        if turn.role == "user" and len(turn.content.encode()) >= _OPENING_CHARACTERS:
            return turns[: position + 1]
    return turns[:1]


def _example(dialogue: Dialogue, messages: list[Message], passages: list[Passage]) -> Example:
    return Example(
        id=stable_id("log", dialogue.id),
        source=dialogue.source,
        line=dialogue.line,
        origin="log",
        split=dialogue.split,
        dialogue_id=dialogue.id,
        customer_id=dialogue.customer_id,
        reward=dialogue.reward,
        knowledge=tuple(passage.id for passage in passages),
        messages=tuple(messages),
    )


def _reject(dialogue: Dialogue, reason: str) -> BuildReject:
    return BuildReject.of("examples", reason, dialogue.source, dialogue.line, row_id=dialogue.id)
