"""The one message type that logs, episodes, examples and models all share."""

from datetime import datetime
from typing import Any, Literal, get_args

from msgspec.structs import replace

from shopcorpus.schemas.ids import Split, split_of
from shopcorpus.schemas.row import Record, Row

Role = Literal["system", "user", "assistant", "tool", "note"]
RewardSource = Literal["verifier", "rating", "label", "judge", "assumed"]
ServedChannel = Literal["serve", "simulation"]
SERVED: tuple[str, ...] = get_args(ServedChannel)
"""The channels of the dialogues that a model of ours had."""
REDACTION = 2
"""Today's edition of redaction. What names none has had the first, which found far less."""
GARBLED = "words may have become names: ingest the export again"


class Call(Record, frozen=True):
    name: str
    arguments: dict[str, Any]
    id: str = ""


class Media(Record, frozen=True):
    """An attachment, by reference. Nothing is fetched."""

    url: str
    name: str = ""
    content_type: str = ""


class Span(Record, frozen=True, array_like=True):
    """Where a stand-in replaced a personal detail, in characters of the stored text."""

    start: int
    end: int
    kind: str


class Answer(Record, frozen=True):
    """What the assistant could have said in a turn's place."""

    content: str
    thought: str = ""
    calls: tuple[Call, ...] = ()


class Score(Record, frozen=True):
    """Feedback on a turn or on a whole dialogue, as a log gives it."""

    name: str
    value: str
    liked: bool | None = None
    """What the value means on its scale. None if it is middling, or is no verdict."""


class Message(Record, frozen=True):
    role: Role
    content: str
    thought: str = ""
    calls: tuple[Call, ...] = ()
    call_id: str = ""
    """For a tool message, the call that it answers; empty for a bare event in a log."""
    observation: Literal["executed", "logged"] | None = None
    """For a tool message: run in our shop, or found in a real dialogue. Never imagined."""
    media: tuple[Media, ...] = ()
    reward: float | None = None
    """For an assistant message, 1 if it is good and 0 if it is bad. It is written as a marker."""
    reward_source: RewardSource | None = None
    train: bool = False
    """Whether a model is trained to produce this message."""
    flag: str = ""
    """Why an assistant message of a log is not trained on."""
    time: datetime | None = None
    automated: Literal["bot", "canned"] | None = None
    stand_ins: tuple[Span, ...] = ()
    scores: tuple[Score, ...] = ()
    rejected: tuple[Answer, ...] = ()
    """For an assistant message of a log, the answers that it was preferred to."""
    model: str = ""
    """For an assistant message of a trace, the model that wrote it."""
    origins: tuple[str, ...] = ()
    """For a reply in a trace, hashes of the ids by which feedback may name it."""


def garbled(message: Message) -> Message:
    """Flagged if it is a reply with a name's stand-in, which may have been an ordinary word."""
    has_name = any(span.kind == "name" for span in message.stand_ins)
    return replace(message, flag=GARBLED) if has_name and message.role == "assistant" else message


class Person(Record, frozen=True):
    """Someone who takes part in a dialogue, as the export's own fields describe them."""

    role: Literal["user", "assistant"]
    name: str = ""
    email: str = ""
    phone: str = ""
    username: str = ""
    address: str = ""


class Dialogue(Row, kw_only=True, frozen=True):
    """A real chat, one message per source message."""

    source_id: str
    messages: tuple[Message, ...]
    customer_id: str | None = None
    people: tuple[Person, ...] = ()
    started_at: datetime | None = None
    updated_at: datetime | None = None
    """When this copy was written, if each copy is whole and replaces the earlier ones."""
    brand: str | None = None
    channel: str | None = None
    rating: str | None = None
    """The customer's rating as the export spells it: scales differ between help desks."""
    scores: tuple[Score, ...] = ()
    """What the rating means, and any other feedback on the dialogue as a whole."""
    tools: tuple[dict[str, Any], ...] = ()
    """The schemas that its bot was given, as an OpenAI `tools` array."""
    reward: float | None = None
    """A verifier's score from 0 to 1, where the log is of an evaluated agent."""
    known_by: tuple[str, ...] = ()
    """Keyed hashes of whom it concerns without saying so, for `erase`: a served chat's `user`, and
    the addresses in signatures, quoted mail and headers. A reader gives those unhashed."""
    origins: tuple[str, ...] = ()
    """If it was joined from requests, hashes of their ids, by which a later export finds it."""
    marks: tuple[str, ...] = ()
    """And a keyed hash of each spoken message, to find it by a request that repeats those."""
    redaction: int = 1
    """The edition of redaction that it has had."""
    provisional: bool = False
    """Whether its words were first judged by rules that did not suit them: an earlier edition's,
    or another language's. A fresh copy from the export then takes its place."""

    @property
    def split(self) -> Split:
        return split_of(self.customer_id or self.id)
