"""What a model wrote, as a choice."""

from shopcorpus.llm.chat import parse_reply
from shopcorpus.llm.request import Choice


def choice_of_text(text: str, *, finished: bool) -> Choice:
    message = parse_reply(text, finished=finished)
    if not finished:
        return Choice(message, "cut off")
    return Choice(message, None if message.content or message.calls else "malformed")
