"""The one prompt builder, behind generation, training and evaluation alike."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from shopcorpus.schemas.config import Profile
from shopcorpus.schemas.conversation import Message
from shopcorpus.schemas.corpus import Passage
from shopcorpus.schemas.row import Record
from shopcorpus.shop.toolbox import Toolbox

_INSTRUCTION = "You are the support agent of {shop}. Look facts up; never guess."
_KNOWLEDGE = "\n\n# Knowledge\n"


def system_message(shop: str, passages: Sequence[Passage]) -> Message:
    knowledge = "\n".join(f"## {passage.title}\n{passage.text}" for passage in passages)
    return Message(
        "system", _INSTRUCTION.format(shop=shop) + (knowledge and _KNOWLEDGE + knowledge)
    )


class Prompt(Record, frozen=True):
    """How much a model is shown. It is saved with the model, which must always be run with it."""

    profile: Profile
    knowledge: bool

    def tools(self, toolbox: Toolbox) -> list[dict[str, Any]] | None:
        return toolbox.schemas() if self.profile == "full" else None

    def messages(self, messages: Sequence[Message]) -> list[Message]:
        system, *rest = messages
        if not self.knowledge:
            system = replace(system, content=system.content.partition(_KNOWLEDGE)[0])
        return [system, *rest]
