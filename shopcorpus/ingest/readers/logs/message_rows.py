"""What a row means in a table with one message per row, whichever way the rows are linked."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import islice

from shopcorpus.errors import InputError
from shopcorpus.ingest.columns import ADDRESSES, Columns
from shopcorpus.ingest.dates import AmbiguousDateError, DateColumn
from shopcorpus.ingest.reader import ReadOptions, convert
from shopcorpus.ingest.readers.logs.cleaning import clean
from shopcorpus.ingest.readers.logs.spelling import identifier, keyword
from shopcorpus.ingest.readers.logs.threads import Piece, Post
from shopcorpus.ingest.readers.logs.words import BOTS, ROLES
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.conversation import Media, Message, Person, Role
from shopcorpus.schemas.row import Reject

log = logging.getLogger(__name__)

Cells = dict[str, str]

_SAMPLE_ROWS = 1000
_TRUE = frozenset({"true", "t", "yes", "y", "1", "是"})
_FALSE = frozenset({"false", "f", "no", "n", "0", "否"})
# A column of yes and no says by its name what yes means.
_FLAGS: list[tuple[re.Pattern[str], Role, Role]] = [
    (re.compile(r"inbound|incoming|(is|from).?(customer|user)"), "user", "assistant"),
    (re.compile(r"outbound|outgoing|(is|from).?(agent|staff)|waiter.?send"), "assistant", "user"),
]


class MessageRows:
    """The rows of one file."""

    def __init__(self, source: Source, file: int, columns: Columns, options: ReadOptions) -> None:
        self._source, self._file, self._columns, self._options = source, file, columns, options
        self._agents = {keyword(role) for role in options.agent_roles}
        for spellings in ({"true", "1"}, {"false", "0"}):  # which spreadsheets swap
            if self._agents & spellings:
                self._agents |= spellings
        self._saw_agent = False
        self._dates: DateColumn | None = DateColumn(self._times, options.date_order)
        sample = [item.value for item in islice(self.items(), _SAMPLE_ROWS) if not item.error]
        self._roles = self._role_words(sample)
        self._check_times(sample)

    def items(self) -> Iterator[Item]:
        return self._columns.read(self._source, self._options.mapping)

    def read(self, keep: Callable[[Cells, Piece], None]) -> Iterator[Reject]:
        """Hand each good row to `keep`, which may refuse it with a `ValueError`."""
        made = convert(
            self._source, self.items(), Cells, lambda row, line: keep(row, self._piece(row, line))
        )
        yield from filter(None, made)
        if self._agents and not self._saw_agent:
            log.warning(
                "%s: no row has the role %s, so none is the shop's. Check --agent-role.",
                self._source,
                " or ".join(self._options.agent_roles),
            )

    def _piece(self, row: Cells, line: int) -> Piece:
        piece = Piece(source=self._source.name, line=line, file=self._file)
        piece.addresses = tuple(row.get(ADDRESSES, "").split())
        facts = {field: identifier(cell) for field, cell in row.items() if field != "text"}
        piece.rating = facts.get("rating") or None
        piece.brand, piece.channel = facts.get("brand") or None, facts.get("channel") or None
        media = tuple(
            Media(url) for url in re.findall(r'[^\s,;|"\[\]]+', facts.get("attachment", ""))
        )
        if not (row["text"].strip() or media):
            if piece.rating:
                return piece
            raise ValueError("the message is empty")
        word = keyword(facts["role"])
        side = self._role(word)
        private = (
            keyword(facts.get("private", "")) in _TRUE or keyword(facts.get("public", "")) in _FALSE
        )
        message = Message(
            "note" if private else side,
            row["text"] if side == "tool" else clean(row["text"].strip()),
            observation="logged" if side == "tool" and not private else None,
            media=media,
            time=self._time(facts.get("time", "")),
            automated="bot" if word in BOTS else None,
        )
        position = facts.get("position", "")
        piece.posts = [Post(message, position=int(position) if position.isdecimal() else 0)]
        # On the shop's rows, such a column often holds the agent's id instead.
        if side == "user":
            piece.customer_id = facts.get("customer") or None
        if name := facts.get("customer_name"):
            piece.people.append(Person("user", name))
        if (name := facts.get("name")) and side in ("user", "assistant") and word not in BOTS:
            piece.people.append(Person("user" if side == "user" else "assistant", name))
        return piece

    def _role(self, word: str) -> Role:
        if word in self._agents:
            self._saw_agent = True
            return "assistant"
        if role := self._roles.get(word):
            return role
        if word and self._agents:
            return "user"
        raise ValueError(
            "the role is not a known one: see --agent-role" if word else "the role is empty"
        )

    def _role_words(self, sample: list[Cells]) -> dict[str, Role]:
        column = str(self._columns.resolve(self._source, self._options.mapping).get("role"))
        if self._agents:
            return ROLES
        for flag, yes, no in _FLAGS:
            if flag.fullmatch(column):
                return ROLES | dict.fromkeys(_TRUE, yes) | dict.fromkeys(_FALSE, no)
        words = Counter(filter(None, (keyword(row["role"]) for row in sample)))
        unknown = Counter({word: count for word, count in words.items() if word not in ROLES})
        sides = {ROLES.get(word) for word in words}
        if unknown and (not sides >= {"user", "assistant"} or 4 * unknown.total() > words.total()):
            # Longer values may be people's names.
            codes = all(
                (len(word) < 3 and word.isascii()) or word in _TRUE | _FALSE for word in unknown
            )
            found = ", ".join(sorted(words)[:10]) if codes else f"{len(words)} different values"
            raise InputError(
                f"{self._source}: cannot tell which role is the shop's ({found}). Add "
                "--agent-role VALUE for each value that is, or name another column with "
                "--map role=COLUMN."
            )
        return ROLES

    def _times(self) -> Iterator[str]:
        return (item.value.get("time", "") for item in self.items() if not item.error)

    def _time(self, cell: str) -> datetime | None:
        try:
            return self._dates.parse(cell) if cell and self._dates else None
        except AmbiguousDateError as error:
            raise InputError(f"{self._source}: {error}.") from None

    def _check_times(self, sample: list[Cells]) -> None:
        """A column of clock times or counters is no reason to reject every message."""
        cells = [cell for row in sample if (cell := identifier(row.get("time", "")))]
        for cell in cells:
            try:
                self._time(cell)
            except ValueError:
                continue
            return
        if cells:
            log.warning(
                "%s: the time column holds no dates, so rows keep their order.", self._source
            )
            self._dates = None
