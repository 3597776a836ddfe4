"""Zendesk: tickets, comments, audits, ticket events, users and ratings, or the JSON export."""

import re
from collections.abc import Mapping

from msgspec import Struct, field
from msgspec.structs import replace

from shopcorpus.ingest.dates import parse_time
from shopcorpus.ingest.readers.logs.cleaning import clean
from shopcorpus.ingest.readers.logs.helpdesk import (
    Export,
    HelpDesk,
    Id,
    Json,
    Shape,
    dig,
    has,
    text_of,
)
from shopcorpus.ingest.readers.logs.threads import Piece, Post
from shopcorpus.schemas.conversation import Media, Message, Person

_SYSTEM_USER = "-1"
_AUTOMATIC_CHANNELS = ("rule", "answer_bot", "answer_bot_for_web_widget")
_TICKET_IN_PATH = re.compile(r"tickets?[/\\_-](\d+)[/\\_-]comments")


class _Attachment(Struct):
    content_url: str = ""
    file_name: str = ""
    content_type: str = ""


class _Comment(Struct):
    """Also any event of an audit, of which comments are one type."""

    id: Id = ""
    type: str = "Comment"
    ticket_id: Id = ""
    author_id: Id = ""
    body: str | list[object] = ""
    html_body: str = ""
    plain_body: str = ""
    public: bool = True
    created_at: str = ""
    attachments: list[_Attachment] = []
    via: Json | str = {}
    event_type: str = ""


class _User(Struct):
    id: Id = ""
    name: str = ""
    email: str = ""
    phone: str = ""
    role: str = "end-user"


class _Ticket(Struct):
    id: Id
    subject: str = ""
    description: str = ""
    created_at: str = ""
    requester_id: Id = ""
    submitter_id: Id = ""
    brand_id: Id = ""
    via: Json = {}
    satisfaction_rating: Json = {}
    # The JSON export embeds what the API only refers to.
    requester: _User = field(default_factory=_User)
    submitter: _User = field(default_factory=_User)
    assignee: _User = field(default_factory=_User)
    comments: list[_Comment] | None = None
    users: list[_User] = []


class _Comments(Struct):
    comments: list[_Comment]
    ticket_id: Id = ""
    ticket: _Ticket | None = None
    users: list[_User] = []
    next_page: str = ""
    previous_page: str = ""
    links: Json = {}
    meta: Json = {}


class _Audit(Struct):
    ticket_id: Id
    created_at: str = ""
    via: Json | str = {}
    events: list[_Comment] = []
    child_events: list[_Comment] = []


class _Rating(Struct):
    ticket_id: Id
    score: str


class _Brand(Struct):
    id: Id
    name: str


def _post(comment: _Comment, *, canned: bool = False) -> Post:
    author = str(comment.author_id)
    bot = author == _SYSTEM_USER or dig(comment.via, "channel") in _AUTOMATIC_CHANNELS
    message = Message(
        # Which side wrote a public comment is settled once the users are known.
        "assistant" if comment.public else "note",
        clean(comment.html_body or str(comment.body) or comment.plain_body),
        media=tuple(Media(a.content_url, a.file_name, a.content_type) for a in comment.attachments),
        time=parse_time(comment.created_at),
        automated="bot" if bot else "canned" if canned else None,
    )
    position = comment.id if isinstance(comment.id, int) else 0
    return Post(message, str(comment.id), author, position=position)


def _user(user: _User, export: Export) -> None:
    if user.id:
        side = Person("user" if user.role == "end-user" else "assistant")
        export.users[str(user.id)] = replace(
            side, name=user.name, email=user.email, phone=user.phone
        )


def _score(score: object) -> str | None:
    return None if score in ("offered", "unoffered") else text_of(score)


def _ticket(ticket: _Ticket, export: Export) -> None:
    requester = str(ticket.requester_id or ticket.requester.id)
    submitter = str(ticket.submitter_id or ticket.submitter.id or requester)
    time = parse_time(ticket.created_at)
    description = Message("assistant", clean(ticket.description or ticket.subject), time=time)
    sender = dig(ticket.via, "source", "from")
    details = (str(dig(sender, key) or "") for key in ("name", "address", "phone"))
    piece = Piece(
        [
            Post(description, "description", submitter, opens=True),
            *map(_post, ticket.comments or ()),
        ],
        people=[Person("user", *details)],
        customer_id=requester or None,
        started_at=time,
        brand=text_of(ticket.brand_id),
        channel=text_of(ticket.via.get("channel")),
        rating=_score(ticket.satisfaction_rating.get("score")),
    )
    export.ticket(ticket.id, piece, complete=ticket.comments is not None)
    for user in (ticket.requester, ticket.submitter, ticket.assignee, *ticket.users):
        _user(user, export)
    # Two tickets opened by one person in one second cannot be told apart.
    opening = f"{submitter} {time}"
    if time and export.marks.setdefault(opening, str(ticket.id)) != str(ticket.id):
        export.marks[opening] = ""
    export.marks[f"#{ticket.id}"] = str(ticket.id)


def _comments(page: _Comments, export: Export) -> None:
    """The API's list of comments does not say whose they are, so look for what does."""
    if page.ticket:
        _ticket(page.ticket, export)
    for user in page.users:
        _user(user, export)
    if not page.comments:
        return
    posts = list(map(_post, page.comments))
    link = _TICKET_IN_PATH.search(
        f"{page.next_page} {page.previous_page} {page.links} {export.source}"
    )
    named = page.ticket_id or (page.ticket and page.ticket.id) or page.comments[0].ticket_id
    key = str(
        named or (link[1] if link else f"comment-{posts[0].id or page.comments[0].created_at}")
    )
    if not named and not link:
        openings = [f"{post.author} {post.message.time}" for post in posts]
        in_name = [f"#{number}" for number in re.findall(r"\d+", export.source.name)[:1]]
        export.strays[key] = [openings[0], openings[-1], *in_name]
    export.messages(key, Piece(posts))
    export.page(("comments", "of", key), more=bool(page.meta.get("has_more") or page.next_page))


def _comment(comment: _Comment, export: Export) -> None:
    if not comment.ticket_id:
        raise ValueError("the comment has no `ticket_id` and is not in a ticket's `comments`")
    export.messages(comment.ticket_id, Piece([_post(comment)]))


def _audit(audit: _Audit, export: Export) -> None:
    events = audit.events + audit.child_events
    canned = any(event.type.endswith("MacroReference") for event in events)
    comments = (e for e in events if (e.event_type or e.type).endswith("Comment"))
    dated = (
        replace(c, created_at=c.created_at or audit.created_at, via=c.via or audit.via)
        for c in comments
    )
    if posts := [_post(comment, canned=canned) for comment in dated]:
        export.messages(audit.ticket_id, Piece(posts))


def _rating(rating: _Rating, export: Export) -> None:
    export.add(rating.ticket_id, Piece(rating=_score(rating.score)))


def _brand(brand: _Brand, export: Export) -> None:
    export.brands[str(brand.id)] = brand.name


def _finish(whole: Piece, users: Mapping[str, Person]) -> None:
    if len(whole.posts) > 1 and whole.posts[0].opens:
        # The description is the first comment again, unless the export begins after that one.
        first, opened = whole.posts[1].message.time, whole.started_at
        if not (first and opened) or (first - opened).total_seconds() < 60:
            del whole.posts[0]
    public = [post for post in whole.posts if post.message.role != "note"]
    if not whole.customer_id:
        unknown = (p.author for p in public if p.author not in users and not p.message.automated)
        known = (p.author for p in public if p.author in users and users[p.author].role == "user")
        whole.customer_id = next(known, None) or next(unknown, None)
    for post in public:
        user = users.get(post.author)
        if post.author == (whole.customer_id or "") or (user and user.role == "user"):
            post.message = replace(post.message, role="user", automated=None)


def _has_more(page: Json) -> bool | None:
    if "end_of_stream" in page:
        return not page["end_of_stream"]
    if (more := dig(page, "meta", "has_more")) is not None:
        return bool(more)
    return bool(page["next_page"]) if "next_page" in page else None


def _is_ticket(record: Json) -> bool:
    """Freshdesk's tickets look much the same, but number their statuses."""
    return (
        "id" in record
        and not {"subject", "description", "comments"}.isdisjoint(record)
        and not {"requester_id", "requester"}.isdisjoint(record)
        and not isinstance(record.get("status"), int)
        and not {"responder_id", "description_text", "conversations"} & record.keys()
    )


READER = HelpDesk(
    name="zendesk",
    envelopes=[
        *("tickets", "ticket", "results", "audits", "audit", "ticket_events"),
        *("satisfaction_ratings", "users", "user", "brands"),
    ],
    shapes=[
        Shape(_is_ticket, _Ticket, _ticket),
        Shape(
            lambda record: isinstance(record.get("comments"), list),
            _Comments,
            _comments,
            lambda page: all(dig(comment, "author_id") for comment in page["comments"][:1]),
        ),
        Shape(has("ticket_id", "events"), _Audit, _audit),
        Shape(has("ticket_id", "child_events"), _Audit, _audit),
        Shape(has("author_id", "public"), _Comment, _comment),
        Shape(has("ticket_id", "score", "requester_id"), _Rating, _rating),
        Shape(
            lambda record: record.get("role") in ("end-user", "agent", "admin") and "id" in record,
            _User,
            _user,
            lambda user: (
                "name" in user and not {"text", "content", "message", "body"} & user.keys()
            ),
        ),
        Shape(has("id", "name", "brand_url"), _Brand, _brand),
    ],
    has_more=_has_more,
    finish=_finish,
).reader
