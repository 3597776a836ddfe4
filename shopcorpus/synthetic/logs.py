"""Real dialogues as examples: one message per turn, with knowledge, and loss where it is earned."""

import re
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
_POST = re.compile(r"(?:@\w+\s+)+(.*?)(?:\s(?:[\^*~][A-Za-z]+|\(?[1-4]/[2-4]\)?)){0,2}", re.DOTALL)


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
    said = [_unaddressed(m) for m in messages if m.role in ("user", "assistant", "tool")]
    turns: list[Message] = []
    events: list[Message] = []
    for message in (m for m in _paired(said) if not is_filler(m)):
        if message.role == "tool" and not message.call_id:
            events.append(message)
        elif message.role == "user":
            if turns and turns[-1].role == "tool":
                turns.append(Message("assistant", ""))  # the agent acted, and said nothing
            turns.append(message)
        elif message.role == "assistant" and turns:
            # Events wait for the agent's next words, so a result is always followed by a reply.
            turns += _event_steps(events, len(turns))
            turns.append(message)
            events = []
        elif turns:
            turns.append(message)
    runs = (list(run) for _, run in groupby(turns, lambda message: message.role))
    return [message for run in runs for message in _merged(run)]


def _unaddressed(message: Message) -> Message:
    """A post without the `@handle` before it and the `^AB` or `1/2` after it."""
    if message.role == "tool" or not (post := _POST.fullmatch(message.content)):
        return message
    start, end = post.span(1)
    kept = (s for s in message.stand_ins if start <= s.start and s.end <= end)
    spans = tuple(Span(s.start - start, s.end - start, s.kind) for s in kept)
    return replace(message, content=post[1], stand_ins=spans)


def _paired(messages: list[Message]) -> list[Message]:
    """Each call with an id, and with its result right behind it.

    A result with no id answers the first waiting call. One with no call becomes an event, and a
    call that was never answered is dropped unless it ends the dialogue.
    """
    steps: list[tuple[Message, dict[str, Message]]] = []
    waiting: dict[str, dict[str, Message]] = {}
    named = {message.call_id for message in messages}
    for position, message in enumerate(messages):
        if message.role != "tool":
            calls = tuple(
                replace(call, id=call.id or f"call_{position}_{number}")
                for number, call in enumerate(message.calls if message.role == "assistant" else ())
            )
            steps.append((replace(message, calls=calls), {}))
            if message.role == "assistant" and not (position and messages[position - 1].calls):
                # A result with no id that comes after this is not an earlier call's.
                waiting = {id_: to for id_, to in waiting.items() if id_ in named}
            waiting |= {call.id: steps[-1][1] for call in calls}
        elif (id_ := message.call_id or next(iter(waiting), "")) in waiting:
            waiting.pop(id_)[id_] = replace(message, call_id=id_)
        else:
            steps.append((replace(message, call_id=""), {}))
    paired = []
    for number, (message, results) in enumerate(steps, 1):
        if results or number < len(steps):
            message = replace(message, calls=tuple(c for c in message.calls if c.id in results))
        paired += [message, *results.values()]
    return paired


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
