"""What every engine is asked, and what it answers."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol

from shopcorpus.errors import InputError
from shopcorpus.schemas.conversation import Message
from shopcorpus.schemas.row import Record


class Request(Record, frozen=True):
    messages: tuple[Message, ...]
    """A message's `media` is sent only as `data:` URLs. An engine reads no file and no link."""
    tools: list[dict[str, Any]] | None = None
    max_tokens: int = 256
    temperature: float = 0.0
    n: int = 1
    seed: int = 0
    """Requests that differ only in this are sampled, and cached, apart."""
    schema: dict[str, Any] | None = None
    """A JSON Schema that the reply's content must fit."""
    logprobs: bool = False
    marker: Literal["good", "bad"] | None = None
    """The reward marker to put before the reply. None leaves it to the model's own template."""
    customers: tuple[str, ...] = ()
    """Whose words are in it, so that its cache entry can be erased."""
    verbatim: bool = False
    """Whether even text that spells a control token is left as it is."""


class Choice(Record, frozen=True):
    message: Message
    fault: Literal["cut off", "malformed"] | None = None
    """The model's own failure. Such a message says and does nothing; its thought has the text."""
    logprobs: tuple[float, ...] = ()
    """Of each generated token, if they were asked for."""


class Reply(Record, frozen=True):
    choices: tuple[Choice, ...] = ()
    error: str = ""
    """Why there are no choices: a failure of the endpoint or the request, not of the model."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    seconds: float = 0.0
    cached: bool = False

    @property
    def message(self) -> Message:
        """The first choice's. After an error it says and does nothing, and its thought is why."""
        return self.choices[0].message if self.choices else Message("assistant", "", self.error)


class StoppedError(Exception):
    """An engine can answer no more. All that had finished is in the cache, and in `replies`."""

    replies: Sequence[Reply] = ()
    """One for each request of the call. Those that were not answered have an `error`."""


class DeadEndpointError(StoppedError, InputError):
    """The endpoint fails whatever it is asked."""


class RequestError(Exception):
    """One request failed. It becomes the `error` of that request's reply."""


class Engine(Protocol):
    """Any number of threads may call an engine at once."""

    @property
    def identity(self) -> str:
        """Names the model and its weights, and never an address or a key."""

    def complete(self, requests: Sequence[Request]) -> list[Reply]:
        """A reply to each, in order. Only a dead endpoint or a spent budget raises."""
