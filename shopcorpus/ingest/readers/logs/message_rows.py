"""What a row means in a table with one message per row, whichever way the rows are linked."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, time
from functools import cached_property

from shopcorpus.errors import InputError
from shopcorpus.ingest.columns import ADDRESSES, Columns, DoubtError
from shopcorpus.ingest.dates import AmbiguousDateError, parse_time
from shopcorpus.ingest.reader import ReadOptions, convert
from shopcorpus.ingest.readers.logs.cleaning import clean
from shopcorpus.ingest.readers.logs.spelling import identifier, keyword, sentences
from shopcorpus.ingest.readers.logs.threads import Piece, Post
from shopcorpus.ingest.readers.logs.words import BOTS, ROLES, helped
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.conversation import Media, Message, Person, Role, Score
from shopcorpus.schemas.row import Reject

log = logging.getLogger(__name__)

Cells = dict[str, str]

_LINK, _ENTRY = re.compile(r'"(https?://[^"]+)"'), re.compile(r'[^\s,;|"\[\]]+')
_CLOCK = re.compile(r"(?i)\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?")
# A help desk's `system` writes events, such as "You are now connected".
_PROMPT = re.compile(r"(?i)you(?: are|'re) (?:an? |our |[\w ]{1,40}(?:assistant|bot)\b)|你是")
_WORDED = ("role", "kind", "private", "public", "draft", "deleted", "bot")
_NOBODY = ("anonymous", "guest", "unknown")
_TRUE = frozenset({"true", "t", "yes", "y", "1", "是"})
_FALSE = frozenset({"false", "f", "no", "n", "0", "否"})
# A column of yes and no says by its name what yes means.
_FROM_CUSTOMER = re.compile(r"(is.?)?(inbound|incoming)|(is|from).?(customer|user)")
_FROM_SHOP = re.compile(r"(is.?)?out(bound|going)|(is|from).?(agent|staff|bot|me)|waiter.?send")


class MessageRows:
    """The rows of one file."""

    def __init__(self, source: Source, file: int, columns: Columns, options: ReadOptions) -> None:
        self._source, self._file, self._columns, self._options = source, file, columns, options
        self._agents = {keyword(role) for role in options.agent_roles}
        for spellings in ({"true", "1"}, {"false", "0"}):  # which spreadsheets swap
            if self._agents & spellings:
                self._agents |= spellings
        column = str(columns.resolve(source, options.mapping).get("role"))
        self._roles, self._words = ROLES | helped(options.agent_roles), Counter[str]()
        if not self._agents and (_FROM_SHOP.fullmatch(column) or _FROM_CUSTOMER.fullmatch(column)):
            shop = _TRUE if _FROM_SHOP.fullmatch(column) else _FALSE
            self._roles = ROLES | {w: "assistant" if w in shop else "user" for w in _TRUE | _FALSE}

    def items(self) -> Iterator[Item]:
        return self._columns.read(self._source, self._options.mapping)

    def read(self, keep: Callable[[Cells, Piece], None]) -> Iterator[Reject]:
        """Hand each good row to `keep`, which may refuse it with a `ValueError`."""
        made = convert(
            self._source, self.items(), Cells, lambda row, line: keep(row, self._piece(row, line))
        )
        yield from filter(None, made)
        if not self._agents:
            self._check_roles()
        elif self._agents.isdisjoint(self._words):
            given = " or ".join(self._options.agent_roles)
            log.warning("%s: no row has the role %s. Check --agent-role.", self._source, given)

    def _piece(self, row: Cells, line: int) -> Piece:
        piece = Piece(source=self._source.name, line=line, file=self._file)
        piece.addresses = tuple(row.get(ADDRESSES, "").split())
        facts = {field: identifier(cell) for field, cell in row.items() if field != "text"}
        piece.rating = facts.get("rating") or None
        piece.brand, piece.channel = facts.get("brand") or None, facts.get("channel") or None
        text, links = sentences(row["text"]), facts.get("attachment", "")
        if text.startswith('{"') and '"url":' in text:  # A file that was sent in a message's place.
            text, links = "", text
        media = tuple(map(Media, (_LINK if "{" in links else _ENTRY).findall(links)))
        if not (text or media):
            if piece.rating:
                return piece
            raise ValueError("the message is empty")
        words = {field: keyword(facts[field]) for field in _WORDED if field in facts}
        if words.get("draft") in _TRUE or words.get("deleted") in _TRUE:
            raise ValueError("the message is a draft, or was deleted")
        side = self._role(words["role"])
        if side == "tool" and words["role"] == "system" and _PROMPT.match(text):
            side = "system"
        is_bot = words["role"] in BOTS or (words.get("bot") in _TRUE and side == "assistant")
        is_note = ROLES.get(words.get("kind", "")) == "note"
        private = is_note or words.get("private") in _TRUE or words.get("public") in _FALSE
        message = Message(
            "note" if private else side,
            row["text"] if side in ("tool", "system") else clean(text),
            observation="logged" if side == "tool" and not private else None,
            media=media,
            time=self._date(facts) if facts.get("time") and self._has_dates else None,
            automated="bot" if is_bot else None,
            scores=(Score("rating", piece.rating),) if piece.rating and side == "assistant" else (),
        )
        position = facts.get("position", "")
        piece.posts = [Post(message, position=int(position) if position.isdecimal() else 0)]
        # On the shop's rows, such a column often holds the agent's id instead.
        if side == "user" and facts.get("customer", "").lower() not in _NOBODY:
            piece.customer_id = facts.get("customer") or None
        if name := facts.get("customer_name"):
            piece.people.append(Person("user", name))
        if (name := facts.get("name")) and side in ("user", "assistant") and not is_bot:
            piece.people.append(Person("user" if side == "user" else "assistant", name))
        return piece

    def _role(self, word: str) -> Role:
        self._words[word] += 1
        if word in self._agents:
            return "assistant"
        if role := self._roles.get(word):
            return role
        if word and self._agents:
            return "user"
        raise ValueError(
            "the role is not a known one: see --agent-role" if word else "the role is empty"
        )

    def _check_roles(self) -> None:
        words = sorted(filter(None, self._words))
        unknown = [word for word in words if word not in self._roles]
        sides = [self._roles.get(word) for word in words]
        is_common = 4 * sum(self._words[word] for word in unknown) > self._words.total()
        has_staff = any(ROLES.get(word) == "assistant" and word not in BOTS for word in words)
        if unknown and (is_common or not set(sides) >= {"user", "assistant"}):
            # Longer values may be people's names.
            codes = all((len(w) < 3 and w.isascii()) or w in _TRUE | _FALSE for w in unknown)
            found = ", ".join(words[:10]) if codes else f"{len(words)} different values"
            shops = unknown if codes and len(words) == 2 else []
        elif "user" in words and sides.count("user") > 1 and not has_staff:
            found, shops = "many help desks call their staff `user`", ["user"]
        else:
            return
        raise DoubtError(
            f"{self._source}: cannot tell which role is the shop's ({found}). Add "
            "--agent-role VALUE for each value that is.",
            [self._source.name],
            fields=["role"],
            fixes=[("--agent-role", word) for word in shops],
        )

    def _date(self, row: Cells) -> datetime | None:
        cell, clock = identifier(row["time"]), row.get("clock", "")
        try:
            day = parse_time(cell, self._options.date_order or self._source.date_order)
        except AmbiguousDateError as error:
            raise InputError(f"{self._source}: {error}.") from None
        is_apart = clock and day and day.time() == time.min and _CLOCK.fullmatch(clock)
        return parse_time(f"{day:%Y-%m-%d} {clock}") if is_apart else day

    @cached_property
    def _has_dates(self) -> bool:
        """A column of clock times or counters is no reason to reject every message."""
        for item in self.items():
            with suppress(ValueError):
                if not item.error and self._date(item.value):
                    return True
        log.warning("%s: the time column holds no dates, so rows keep their order.", self._source)
        return False
