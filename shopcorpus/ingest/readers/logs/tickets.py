"""What a help desk's records add up to: whose ticket, which side, and whether it is whole."""

import re
from collections import Counter
from collections.abc import Iterator
from email.utils import parseaddr
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from msgspec.structs import replace

from shopcorpus.ingest.dates import parse_time
from shopcorpus.ingest.mentions import addresses_of
from shopcorpus.ingest.readers.logs.cleaning import clean
from shopcorpus.ingest.readers.logs.shapes import Facts, Json, Shape, getter
from shopcorpus.ingest.readers.logs.spelling import identifier
from shopcorpus.ingest.readers.logs.threads import Piece, Post, Threads
from shopcorpus.ingest.readers.logs.transcripts import TRANSCRIPT, split_transcripts
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.conversation import Media, Message, Person, Role

_UNSETTLED: Role = "system"  # Until the author's side is known.

_TICKET_IN_PATH = re.compile(r"(?:ticket|conversation)s?[\W_](\d+)[\W_](?:comments|threads|conv)")
# Help desks spell people and attachments much alike.
_PERSON = [
    getter("name or '{first}{firstname}{firstName} {last}{lastname}{lastName}'"),
    getter("email or address=(.+@.+)"),
    getter("phone or mobile or phone_number"),
    getter("alias"),
    getter("address=([^@]+)"),
]
_FILE = [
    getter("content_url or attachment_url or data_url or url or _links.web.href or mediaUrl"),
    getter("file_name or filename or fileName or name"),
    getter("content_type or mimeType or mime_type or mediaType or file_type"),
]
_DOUBTS = {
    "listed": "came without their messages and hold one at most. Export the messages too",
    "cut": "are incomplete, so their replies will take no loss. Fetch their other messages",
    "guessed": "have unknown authors, who were taken for the shop's. To be sure, export the users",
}


class Export:
    """All files of one help desk, as far as they have been read."""

    def __init__(self, threads: Threads, source: Source, agents: tuple[str, ...]) -> None:
        self._threads, self.source, self.file, self.line = threads, source, 0, 0
        self._users: dict[str, Person] = {}
        self._sides: dict[str, Role] = {}
        self._staff = {name.casefold() for name in agents}
        self._brands: dict[str, str] = {}
        self._copied: dict[str, set[str]] = {}
        self._totals: dict[str, int] = {}
        self._listed: set[str] = set()
        self._filled: set[str] = set()
        self._clues: dict[object, str] = {}
        """Tickets by their id, and by who opened them when."""
        self._strays: dict[str, tuple[Facts, str, list[object]]] = {}
        """Pages of messages that name no ticket, each with its file and its clues."""
        self._last_pages: set[tuple[object, ...]] = set()
        self._open_pages: dict[tuple[object, ...], str] = {}
        self._doubts: Counter[str] = Counter()

    def take(self, shape: Shape, record: Json) -> None:
        piece = Piece(source=self.source.name, line=self.line, file=self.file)
        facts = self._gather(shape, record, piece, Facts())
        link = None if facts.ticket else _TICKET_IN_PATH.search(f"{facts.link} {self.source}")
        if facts.user or not (key := link[1] if link else _text(facts.ticket)):
            if shape.is_message or facts.started:
                raise ValueError("the record does not say which ticket it belongs to")
            if not (posts := piece.posts):
                return
            key = f"comment-{posts[0].id or posts[0].message.time}"
            ends = [(post.author, post.message.time) for post in (posts[0], posts[-1])]
            number = re.findall(r"\d+", piece.source)[:1]
            self._strays[key] = (facts, piece.source, [*ends, *number])
        else:
            self._note(key, facts, piece.source, filled=bool(piece.posts))
        if is_ticket := piece.started_at or facts.listed:
            # Two tickets opened by one person in one second cannot be told apart.
            opening = (piece.posts[0].author if piece.posts else "", piece.started_at)
            if piece.started_at and self._clues.setdefault(opening, key) != key:
                self._clues[opening] = ""
            self._clues[key] = key
        if is_ticket or piece.posts or piece.rating:
            piece.addresses = addresses_of(record)
            self._threads.add(key, piece)

    def page(self, listing: tuple[object, ...], more: bool, file: str) -> None:
        """Files come in any order, so a listing is whole if any of its pages is the last."""
        if more:
            self._open_pages[listing] = file
        else:
            self._last_pages.add(listing)

    def adopt_strays(self) -> None:
        for key, (facts, file, clues) in self._strays.items():
            if ticket := next(filter(None, map(self._clues.get, clues)), None):
                self._threads.move(key, ticket)
            self._note(ticket or key, facts, file, filled=True)

    def settle(self, key: str, whole: Piece) -> None:
        """Decide what only the whole ticket can show, or refuse it with a `ValueError`."""
        lacking = self._totals.get(key, 0) - sum(not post.opens for post in whole.posts)
        is_cut = key in self._cut_short or (key in self._filled and lacking > 0)
        whole.brand = self._brands.get(whole.brand or "", whole.brand)
        whole.posts, whole.channel = _said_once(whole), whole.channel and whole.channel.lower()
        whole.customer_id = self._customer(whole)
        ids = dict.fromkeys([whole.customer_id, *(post.author for post in whole.posts)])
        whole.people += [self._users[id] for id in ids if id in self._users]
        is_guessed = split_transcripts(whole, self._staff)
        for post in whole.posts:
            old, role = post.message, self._role(post, whole.customer_id or "")
            if role == _UNSETTLED and post.author in self._copied.get(key, ()):
                raise ValueError(
                    "someone who is copied on the ticket wrote in it, and may be a customer or an "
                    "agent. Export the users too, and ingest all files together"
                )
            if role == _UNSETTLED:
                role, is_guessed = "assistant", True
            flag = "messages are missing" if is_cut and role == "assistant" else ""
            automated = None if role in ("user", "tool") else old.automated
            post.message = replace(old, role=role, automated=automated, flag=flag)
        self._doubts["cut"] += is_cut
        self._doubts["guessed"] += is_guessed

    def doubts(self, desk: str) -> Iterator[str]:
        if names := [*dict.fromkeys(self._cut_short.values())]:
            yield (
                f"{', '.join(names[:5])}: the export stops mid-pagination: the pages that follow "
                "are missing, so dialogues may be absent or incomplete. Fetch them"
            )
        if self._users and not self._listed and not self._filled:
            yield "These files hold only people. Export their tickets too"
        bare = Counter(listed=len(self._listed - self._filled))
        for doubt, count in (self._doubts + bare).items():
            yield f"{count} {desk} ticket(s) {_DOUBTS[doubt]},"

    @cached_property
    def _cut_short(self) -> dict[object, str]:
        """The tickets and listings that have no last page, each with the file that says so."""
        # A last page may be empty, or happen to hold one ticket's records only.
        ended = self._last_pages | {listing[:2] for listing in self._last_pages}
        return {k[-1]: file for k, file in self._open_pages.items() if ended.isdisjoint((k, k[:1]))}

    def _customer(self, whole: Piece) -> str | None:
        """The requester, unless that is an agent who opened the ticket for someone else."""
        if whole.customer_id and self._sides.get(whole.customer_id) != "assistant":
            return whole.customer_id
        signed = (post for post in whole.posts if post.author not in ("", TRANSCRIPT))
        roles = [(self._role(post, None), post.author) for post in signed]
        known = next((author for role, author in roles if role == "user"), whole.customer_id)
        return known or next((author for role, author in roles if role == _UNSETTLED), None)

    def _role(self, post: Post, customer: str | None) -> Role:
        """What is known of the author outranks the way in which the message came."""
        role = post.message.role
        if role in ("note", "tool") or (role != _UNSETTLED and not post.author):
            return role
        unknown = "assistant" if post.message.automated == "bot" and role != "user" else role
        return "user" if post.author == customer else self._sides.get(post.author, unknown)

    def _note(self, key: str, facts: Facts, file: str, *, filled: bool) -> None:
        if facts.listed or filled:
            (self._listed if facts.listed else self._filled).add(key)
        if facts.more is not None:
            self.page(("messages", "of", key), facts.more, file)
        if facts.total > self._totals.get(key, 0):
            self._totals[key] = facts.total
        if facts.copied:
            self._copied.setdefault(key, set()).update(map(str, facts.copied))

    def _gather(self, shape: Shape, record: Json, piece: Piece, outer: Facts) -> Facts:
        """Add a record and those inside it to the piece. Of each fact, the first given holds."""
        facts = shape.facts(record)
        if facts.fault:
            raise ValueError(facts.fault)
        facts.time = facts.time or outer.time or outer.started
        facts.bot, facts.canned = facts.bot or outer.bot, facts.canned or outer.canned
        side: Role = "assistant" if facts.by_shop or facts.by_customer is False else _UNSETTLED
        side = "user" if facts.by_customer or facts.by_shop is False else side
        if shape.is_message:
            piece.posts.append(_post(facts, side))
        self._meet(facts, side, piece)
        if facts.brand_name:
            self._brands[str(facts.brand)] = facts.brand_name
        if facts.started and not piece.started_at:
            piece.started_at = parse_time(facts.started)
        for fact in ("brand", "channel", "rating"):
            if (value := getattr(facts, fact)) and not getattr(piece, fact):
                setattr(piece, fact, _text(value))
        for get, inner in shape.holds:
            found = get(record)
            for held in filter(inner.is_wanted, _objects(found)) if found else ():
                given = self._gather(inner, held, piece, facts)
                facts.ticket = facts.ticket or given.ticket
                facts.copied += given.copied
        return facts

    def _meet(self, facts: Facts, side: Role, piece: Piece) -> None:
        """Note who is who. A role that is stated outranks one that follows from a ticket."""
        if facts.agent:
            self._sides.setdefault(str(facts.agent), "assistant")
        if user := _text(facts.user):
            if side != _UNSETTLED:
                self._sides[user] = side
            person = self._users[user] = _person(self._sides.get(user, side), facts.person)
            if person.role == "assistant":
                self._staff |= {person.name.casefold(), person.username.casefold()}
        elif facts.person and (side == "user" or not facts.bot):
            piece.people.append(_person(side, facts.person))
        if facts.requester:
            piece.people.append(_person("user", facts.requester))
        if not piece.customer_id:
            own = facts.requester or (side == "user" and not user and facts.person)
            piece.customer_id = _text(facts.customer or (isinstance(own, dict) and own.get("id")))


def _said_once(whole: Piece) -> list[Post]:
    """Without what is empty, nor an opening that only stands in for the first message."""
    posts = [post for post in whole.posts if post.message.content.strip() or post.message.media]
    if sum(post.opens for post in posts) > 1:
        posts = [post for post in posts if post.id != "subject"]
    second = next((post.message for post in posts[1:] if post.message.role != "tool"), None)
    if second and posts[0].id == "first comment":
        # It is in the export again, unless that begins after it.
        gap = second.time and whole.started_at and second.time - whole.started_at
        return posts[1:] if not gap or gap.total_seconds() < 60 else posts
    return posts


def _post(facts: Facts, side: Role) -> Post:
    message = Message(
        "tool" if facts.event else "note" if facts.note or not facts.public else side,
        facts.event or facts.transcript or clean(facts.text) or clean(facts.subject),
        observation="logged" if facts.event else None,
        media=tuple(map(_media, _objects(facts.files))) if facts.files else (),
        time=parse_time(facts.time),
        automated="bot" if facts.bot else "canned" if facts.canned else None,
    )
    author = TRANSCRIPT if facts.transcript else str(facts.author)
    position = float(facts.id) if isinstance(facts.id, int) else 0
    return Post(message, str(facts.id), author, bool(facts.opens), position)


def _person(side: Role, given: Json | str) -> Person:
    if isinstance(given, str):
        name, email = parseaddr(given) if "@" in given else (given, "")
        given = {"name": name, "email": email}
    details = [str(get(given) or "").strip() for get in _PERSON]
    return Person("assistant" if side == "assistant" else "user", *details)


def _media(given: Json) -> Media:
    url, name, kind = (str(get(given) or "") for get in _FILE)
    return Media(url, name or unquote(url.partition("?")[0].rpartition("/")[2]), kind)


def _objects(value: Any) -> list[Json]:
    found = value if isinstance(value, list) else [value]
    if not all(isinstance(held, dict) for held in found):
        raise ValueError("a message, person or attachment in the record is not an object")
    return found


def _text(value: object) -> str | None:
    return identifier(str(value)) or None if value else None
