"""From an id or an e-mail address to all that is the customer's, and nothing that is another's."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import Self

import msgspec

from shopcorpus.erasure.pool import Pool
from shopcorpus.erasure.subject import Subject, is_distinctive, whole
from shopcorpus.ingest.mentions import mention
from shopcorpus.ingest.overlap import combine
from shopcorpus.schemas.conversation import Dialogue, Message
from shopcorpus.schemas.orders import Customer, Order
from shopcorpus.schemas.row import Row
from shopcorpus.warehouse.erasures import email_keys, order_key, owner_of, row_key

_MOST_ACCOUNTS = 4
"""An address that more accounts share is a placeholder, unless it is the one that was given."""
_TYPED = ("email", "phone", "username")
_SENTENCE_BYTES = 30
_BREAKS = re.compile(r'["\\\x00-\x1f]|(?<=[.!?])\s|(?<=[。！？])')
"""A piece between these reads the same inside JSON."""


class _Trace:
    """A row, with the personal details that it gives."""

    def __init__(self, row: Row, is_stored: bool) -> None:
        self.row, self.is_stored, self.owner = row, is_stored, owner_of(row)
        self.messages = row.messages if isinstance(row, Dialogue) else ()
        self.key = row.id, row.content_hash(), is_stored

    @classmethod
    def all(cls, rows: Iterable[tuple[Row, bool]]) -> list[Self]:
        return [cls(*row) for row in rows]

    @cached_property
    def text(self) -> str:
        return msgspec.json.encode(self.row).decode()

    @cached_property
    def declared(self) -> set[str]:
        """What the export's own fields say is this customer's."""
        row, found = self.row, [self.owner or ""] if "@" in (self.owner or "") else []
        if isinstance(row, Dialogue):
            people = (person for person in row.people if person.role == "user")
            found += (detail for p in people for detail in (p.email, p.phone, p.username))
        if isinstance(row, Customer | Order):
            found += (row.address.phone, row.address.line1) if row.address else ()
            found += (row.email, row.phone) if isinstance(row, Customer) else (row.source_id,)
        return set(filter(is_distinctive, found))

    @cached_property
    def typed(self) -> set[str]:
        return set(filter(is_distinctive, _spans(self.messages, _TYPED)))

    @cached_property
    def names(self) -> set[str]:
        row = self.row
        found = [*_spans(self.messages, ("name",))]
        if isinstance(row, Dialogue):
            found += (person.name for person in row.people if person.role == "user")
        found += [row.name] if isinstance(row, Customer) else []
        found += [row.address.name] if isinstance(row, Customer | Order) and row.address else []
        return {name for name in found if " " in name or (len(name) > 2 and not name.isascii())}

    def holds(self, detail: str) -> bool:
        return bool(re.search(whole([detail]), self.text))

    def is_copy_of(self, other: "_Trace") -> bool:
        """The same chat in a second export: most of what either says, the other says too."""
        ours, theirs = (
            {m.content for m in t.messages if m.role != "system"} for t in (self, other)
        )
        return 2 * sum(map(len, ours & theirs)) > sum(map(len, ours | theirs))


def identify(pool: Pool, given: str, stored_as: str) -> Subject:
    ids = {given, stored_as}
    details = {given.lower(), stored_as} if "@" in given else set()
    holders = [t for t in _Trace.all(pool.holding(details)) if any(map(t.holds, details))]
    ids |= _accounts_of(details, holders, pool)
    guests = [t for t in holders if not t.owner and t.messages] + _Trace.all(pool.guest(given))
    while True:
        own = _Trace.all(pool.owned(ids)) + guests
        # What a guest types may be anyone's, since only one detail ties the dialogue to them.
        claimed = {d for t in own for d in (t.declared | t.typed if t.owner else t.declared)}
        keys = {trace.key for trace in own}
        others = [t for t in _Trace.all(pool.holding(claimed | details)) if t.key not in keys]
        if not (further := _further_accounts(own, others)):
            break
        ids |= further

    names = {name for trace in own for name in trace.names}
    # An order placed as a guest, in their name, with their phone or street.
    own += (t for t in others if not t.owner and t.names & names and t.declared & claimed)
    keys = {trace.key for trace in own}
    others = [trace for trace in others if trace.key not in keys]
    certain = details | {detail for trace in own for detail in trace.declared}
    details |= {
        detail
        for detail in claimed
        if _is_theirs(detail, own, others) and (detail in certain or _is_rare(detail, own, pool))
    }
    mentions = [trace for trace in others if trace.messages and any(map(trace.holds, details))]
    unsaid = {mention(detail) for detail in details if "@" in detail}
    unsaid |= {mention(detail, desk=True) for detail in details & certain if "@" in detail}
    mentions += (t for t in _Trace.all(pool.known_by(ids | details | unsaid)) if t.key not in keys)
    mentions += _other_copies([*own, *mentions], pool)
    own += (trace for trace in mentions if not trace.owner)

    words = {piece for trace in own for piece in _sentences(trace.messages)} | names
    media = {item.url for trace in own for message in trace.messages for item in message.media}
    media = {url for url in media if "://" not in url and not url.startswith("data:")}
    keys, chats = {trace.key for trace in (*own, *mentions)}, [t for t in own if t.messages]
    for trace in (_Trace(*found) for found in pool.holding(words | media)):
        if trace.key in keys:
            continue
        if not trace.owner and trace.messages and any(map(trace.is_copy_of, chats)):
            own.append(trace)
        else:
            lower = trace.text.lower()
            words, media = ({t for t in some if t.lower() not in lower} for some in (words, media))

    orders = [trace.row for trace in own if isinstance(trace.row, Order)]
    ids |= {f"guest-{order.id[:8]}" for order in orders if not order.customer_id}
    gone = [*own, *mentions, *_Trace.all(pool.parcels([order.source_id for order in orders]))]
    return Subject(
        ids=frozenset(ids),
        details=frozenset(details),
        words=frozenset(words),
        rows=frozenset(trace.row.id for trace in gone if trace.is_stored),
        keys=frozenset(_keys(gone, ids | details, pool)) | unsaid,
        owners=frozenset(ids | {t.row.id for t in own if not t.owner and t.messages}),
        bystanders=frozenset(trace.owner for trace in mentions if trace.owner) - ids,
        anchors=frozenset(_anchors(gone)),
        media=frozenset(media),
        folders=frozenset(pool.folders(ids, [t.row for t in gone if isinstance(t.row, Dialogue)])),
        shared=len(claimed - details),
    )


def _accounts_of(addresses: set[str], holders: list[_Trace], pool: Pool) -> set[str]:
    """Those that have the address; else the only one that typed it, unless it has another."""
    if declared := {t.owner for t in holders if t.owner and t.declared & addresses}:
        return declared
    typed = {trace.owner for trace in holders if trace.owner and trace.typed & addresses}
    if len(typed) != 1:
        return set()
    has_another = any("@" in d for trace in _Trace.all(pool.owned(typed)) for d in trace.declared)
    return set() if has_another else typed


def _further_accounts(own: list[_Trace], others: list[_Trace]) -> set[str]:
    """A help desk and a storefront each have an id for one e-mail address."""
    found: set[str] = set()
    for address in {detail for trace in own for detail in trace.declared if "@" in detail}:
        accounts = {trace.owner for trace in others if trace.owner and address in trace.declared}
        found |= accounts if len(accounts) < _MOST_ACCOUNTS else set()
    return found


def _is_theirs(detail: str, own: list[_Trace], others: list[_Trace]) -> bool:
    holders = [trace for trace in others if trace.holds(detail)]
    if any(detail in t.declared and (t.owner or not t.messages) for t in holders):
        return False
    if any(detail in trace.declared for trace in own):
        return True
    # They only typed it, so it may be a friend's, or the shop's own.
    return all(not t.owner and detail in t.typed | t.declared for t in holders)


def _is_rare(detail: str, own: list[_Trace], pool: Pool) -> bool:
    """An address that they only typed may be the shop's, which signs and heads others' mail."""
    if "@" not in detail:
        return True
    ids = {trace.row.id for trace in own}
    desk, person = (
        {row.id for row, _ in pool.known_by([mention(detail, desk=is_desk)])} - ids
        for is_desk in (True, False)
    )
    return not desk and len(person) < _MOST_ACCOUNTS


def _other_copies(found: list[_Trace], pool: Pool) -> list[_Trace]:
    """One copy of a dialogue may show whose it is, and another not: an older one, or a log."""
    chats = {t.row.id: t.row for t in found if isinstance(t.row, Dialogue)}
    keys = {trace.key for trace in found}
    return [
        trace
        for trace in _Trace.all(pool.dialogues(chats))
        if trace.key not in keys
        and isinstance(trace.row, Dialogue)
        and combine(chats[trace.row.id], trace.row)
    ]


def _spans(messages: Iterable[Message], kinds: Collection[str]) -> Iterator[str]:
    """What the customer typed, or was filled into the bot's prompt."""
    own = (message for message in messages if message.role in ("user", "system"))
    return (m.content[s.start : s.end] for m in own for s in m.stand_ins if s.kind in kinds)


def _sentences(messages: Iterable[Message]) -> Iterator[str]:
    """Cut at the stand-ins too, so that each piece is also in the export."""
    for message in (message for message in messages if message.role == "user"):
        edges = [0, *(edge for span in message.stand_ins for edge in (span.start, span.end)), None]
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            pieces = map(str.strip, _BREAKS.split(message.content[start:end]))
            yield from (piece[:80] for piece in pieces if len(piece.encode()) >= _SENTENCE_BYTES)


def _keys(gone: list[_Trace], names: set[str], pool: Pool) -> Iterator[str]:
    yield from names
    yield from email_keys(" ".join(names))
    for trace in gone:
        yield row_key(trace.row.id, trace.owner)
        yield row_key(pool.raw_ids.get(trace.row.id, trace.row.id), trace.owner)
        if isinstance(trace.row, Order):
            yield order_key(trace.row.source_id)


def _anchors(gone: list[_Trace]) -> Iterator[tuple[str, int, str]]:
    for row in (trace.row for trace in gone):
        if source_id := getattr(row, "source_id", ""):
            yield row.source, row.line or 0, source_id
