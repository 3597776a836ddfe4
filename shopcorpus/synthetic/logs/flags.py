"""Which of an agent's turns get no loss, and why."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from shopcorpus.schemas.conversation import GARBLED, Message
from shopcorpus.shop.rules.speech import asks_for_secret
from shopcorpus.synthetic.logs.events import is_event
from shopcorpus.synthetic.logs.evidence import Evidence
from shopcorpus.synthetic.logs.grounding import Grounder
from shopcorpus.synthetic.logs.words import HABITS, fillers, lowered
from shopcorpus.synthetic.reading import questions, sentences

_LONGEST_REPLY = 10_000


def flagged(
    messages: Sequence[Message], grounder: Callable[[], Grounder], *, is_verified: bool
) -> list[Message]:
    """The messages with their flags, and with the look-ups that spare a reply its flag."""
    evidence = Evidence()
    checked: list[Message] = []
    # A program's log has its own look-ups, so what it does not show was not looked up.
    is_complete = any(not is_event(call.id) for message in messages for call in message.calls)
    for message in messages:
        steps: list[Message] = []
        if message.role == "assistant":
            flag = _unfit(message, is_verified)
            # Only a person has a screen: what a bot was not shown, it made up.
            had_screen = not is_complete and message.automated != "bot"
            if not flag and (flag := evidence.lacks(message)) and had_screen:
                steps = grounder().steps(checked, message, evidence)
            # What was filled in from a look-up, or labelled by a person, is no mere repeat.
            is_spared = message.flag == "canned" and (steps or message.reward is not None)
            flags = ("" if steps else flag, "" if is_spared else message.flag)
            message = replace(message, flag=next(filter(None, flags), ""))
        for shown in (*steps, message):
            evidence.add(shown)
            checked.append(shown)
    return checked


def _unfit(reply: Message, is_verified: bool) -> str:
    if reply.flag == GARBLED:
        return GARBLED
    if reply.automated == "bot" and reply.reward is None and not is_verified:
        return "bot"
    if reply.media:
        return "attachment"
    if not reply.content.strip() and not reply.calls:
        return "empty"
    if len(reply.content) > _LONGEST_REPLY:
        return "too long"
    return bad_habit(reply)


def bad_habit(reply: Message) -> str:
    """The flag for what no model should learn to say, whatever its context; empty if none."""
    text = lowered(reply.content)
    if any(
        HABITS["mask"].search(lowered(str(v))) for c in reply.calls for v in c.arguments.values()
    ):
        return "mask"
    for name, pattern in HABITS.items():
        if pattern.search(text) and not (name == "bare nod" and reply.calls):
            return name
    # Filler that could not be cut, since it shares its sentence with something else.
    if "introduction" in fillers(reply.content):
        return "gives a name"
    last = "" if reply.calls else sentences(reply.content)[-1]
    if "hold" in fillers(last) and not questions(last):
        return "stalls"
    return "asks for a secret" if asks_for_secret(text) else ""
