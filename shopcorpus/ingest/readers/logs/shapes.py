"""What a help desk's file under `desks/` can say: for each fact, an expression that finds it.

via.channel, parts.0   the value at that path; `.` is the record itself
state=draft|review     true if the value matches, case aside; or what a group captured
has id text|body       true if the record has `id`, and `text` or `body`
'Macro: {title}'       that text, with the values of its paths
not, and, or           as in Python, with no brackets
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from msgspec import Struct, convert

Id = int | str
Json = dict[str, Any]

_OF_A_TICKET = {"ticket": "id"}
_OF_A_PART = {"ticket": "ticket_id or conversation_id or conversationId or conversation.id"}
_OF_A_MESSAGE = {"id": "id", "time": "created_at", "files": "attachments"}


class Facts(Struct, forbid_unknown_fields=True, gc=False):
    """What one record can say of its ticket, of its message and of people."""

    ticket: Id = ""
    link: str = ""  # An address that may name the ticket, if nothing else does.
    started: float | str = ""
    brand: Id = ""
    brand_name: str = ""
    channel: Id = ""
    rating: float | Id = ""
    listed: Any = None  # The ticket came without its messages.
    more: bool | None = None  # Another page of its messages follows.
    total: int = 0  # How many it has, after the opening.
    fault: str = ""  # Why the record is refused.

    id: Id = ""
    time: float | str = ""
    text: str = ""
    subject: str = ""  # Stands in for an empty text.
    transcript: str = ""  # A whole chat, which must not be cleaned as one message.
    event: str = ""
    files: list[Json] | Json = []
    opens: Any = None
    public: bool = True
    note: Any = None
    bot: Any = None
    canned: Any = None

    by_customer: bool | None = None
    by_shop: bool | None = None
    author: Id = ""  # Only where customers and agents share one series of ids.
    person: Json | str = ""  # Who wrote it; or whom it describes, if `user` is their id.
    user: Id = ""
    requester: Json | str = ""
    customer: Id = ""
    agent: Id = ""
    copied: list[Id] = []


class Shape:
    """One table of a description: a kind of record, and the facts that it gives."""

    def __init__(self, name: str, tables: dict[str, Json]) -> None:
        facts = dict(tables[name])
        facts = tables.get(facts.pop("like", ""), {}) | facts
        # `when` finds it in a response, `telling` proves the help desk, `only` picks held ones.
        self.matches = getter(facts.pop("when", "''"))
        self.is_telling, self.is_wanted = (getter(facts.pop(k, ".")) for k in ("telling", "only"))
        self.holds = [(getter(at), Shape(held, tables)) for held, at in facts.pop("holds", [])]
        self.is_message = "text" in facts or "event" in facts
        usual = _OF_A_TICKET if "started" in facts else _OF_A_PART
        usual = usual | _OF_A_MESSAGE if self.is_message else usual
        self._getters = [(fact, getter(at)) for fact, at in (usual | facts).items()]

    def facts(self, record: Json) -> Facts:
        # Nearly every field of these APIs can be null, which means the same as absent.
        found = {fact: value for fact, get in self._getters if (value := get(record)) is not None}
        return convert(found, Facts, strict=False)


@cache
def getter(expression: str) -> Callable[[Json], Any]:
    if " or " in expression:
        first, rest = map(getter, expression.split(" or ", 1))
        return lambda record: first(record) or rest(record)
    if " and " in expression:
        first, rest = map(getter, expression.split(" and ", 1))
        return lambda record: rest(record) if first(record) else None
    if expression.startswith("not "):
        first = getter(expression.removeprefix("not "))
        return lambda record: not first(record)
    if expression.startswith("has "):
        wanted = [keys.split("|") for keys in expression.split()[1:]]
        return lambda record: not any(map(record.keys().isdisjoint, wanted))
    if expression.startswith("'"):
        paths = [getter(path) for path in re.findall(r"\{(.*?)\}", expression)]
        form = re.sub(r"\{.*?\}", "{}", expression.strip("'"))
        return lambda record: form.format(*[_words(path(record)) for path in paths])
    if "=" not in expression:
        return _path(*filter(None, expression.split(".")))
    path, pattern = expression.split("=", 1)
    first, match = getter(path), re.compile(pattern, re.IGNORECASE | re.DOTALL).fullmatch

    def test(record: Json) -> object:
        found = None if (value := first(record)) is None else match(str(value))
        return found and (found[1] if found.lastindex else True)

    return test


def _path(key: str = "", *keys: str) -> Callable[[Any], Any]:
    if not key:
        return lambda it: it
    rest = _path(*keys)
    if key.isdigit():
        return lambda it: rest(it[int(key)]) if type(it) is list and int(key) < len(it) else None
    if not keys:
        return lambda it: it.get(key) if type(it) is dict else None
    return lambda it: rest(held) if type(it) is dict and (held := it.get(key)) else None


def _words(value: Any) -> object:
    return ", ".join(map(str, value)) if isinstance(value, list) else value or ""
