"""What the agent needs of a conversation, whether it is simulated or served."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeVar, cast

from shopcorpus.agent.prompt import Briefing
from shopcorpus.schemas.conversation import Message

T = TypeVar("T")


class Scratch:
    """What the agent keeps about one conversation: an object of each class, made at first use."""

    def __init__(self) -> None:
        self._kept: dict[type, object] = {}

    def __getitem__(self, kind: type[T]) -> T:
        if kind not in self._kept:
            self._kept[kind] = kind()
        return cast(T, self._kept[kind])


class Conversation(Protocol):
    """One thread at a time may act on a conversation."""

    @property
    def messages(self) -> list[Message]:
        """It only grows. The agent appends the calls that it answers itself, with their results."""

    @property
    def briefing(self) -> Briefing:
        """What wrote the system messages."""

    @property
    def tools(self) -> list[dict[str, Any]]:
        """The schemas of the tools that the conversation's owner runs, in OpenAI's format."""

    @property
    def customer_id(self) -> str:
        """Whose words these are, so that they can be erased. Empty if that is not known."""

    @property
    def signed_in(self) -> bool:
        """Whether the host vouches for `customer_id`. If not, a tool has to identify them."""

    @property
    def seed(self) -> int:
        """Tries at the same problem that differ in this are sampled apart."""

    @property
    def scratch(self) -> Scratch: ...


def has_own_prompt(messages: Sequence[Message]) -> bool:
    """Whether they begin with a user's own prompt, to which we add no words and no tools."""
    return bool(messages) and messages[0].observation == "logged"
