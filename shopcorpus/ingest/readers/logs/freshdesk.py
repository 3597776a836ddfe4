"""Freshdesk: tickets, conversations, contacts, agents and ratings of API v2."""

from collections.abc import Mapping
from email.utils import parseaddr

from msgspec import Struct, field
from msgspec.structs import replace

from shopcorpus.ingest.dates import parse_time
from shopcorpus.ingest.readers.logs.cleaning import clean
from shopcorpus.ingest.readers.logs.helpdesk import Export, HelpDesk, Id, Json, Shape, has, text_of
from shopcorpus.ingest.readers.logs.threads import Piece, Post
from shopcorpus.schemas.conversation import Media, Message, Person

_OUTBOUND_EMAIL = 10
_CHANNELS = {1: "email", 2: "portal", 3: "phone", 7: "chat", 9: "widget", _OUTBOUND_EMAIL: "email"}
_FORWARDED_EMAIL = 8
# `include=conversations` gives no more than this, and does not say that there are more.
_EMBEDDED = 10


class _Attachment(Struct):
    attachment_url: str = ""
    name: str = ""
    content_type: str = ""

    @property
    def media(self) -> Media:
        return Media(self.attachment_url, self.name, self.content_type)


class _Contact(Struct):
    id: Id = ""
    name: str = ""
    email: str = ""
    phone: str = ""
    mobile: str = ""
    address: str = ""

    @property
    def person(self) -> Person:
        return Person("user", self.name, self.email, self.phone or self.mobile, "", self.address)


class _Agent(Struct):
    id: Id
    contact: _Contact


class _Conversation(Struct):
    id: Id = ""
    ticket_id: Id = ""
    user_id: Id = ""
    body: str = ""
    body_text: str = ""
    incoming: bool = False
    private: bool = False
    source: int = 0
    auto_response: bool = False
    from_email: str = ""
    created_at: str = ""
    attachments: list[_Attachment] = []


class _Ticket(Struct):
    id: Id
    requester_id: Id = ""
    responder_id: Id = ""
    product_id: Id = ""
    source: int = 0
    subject: str = ""
    description: str = ""
    description_text: str = ""
    created_at: str = ""
    attachments: list[_Attachment] = []
    requester: _Contact = field(default_factory=_Contact)
    conversations: list[_Conversation] | None = None


class _Rating(Struct):
    ticket_id: Id
    ratings: Json


def _piece(conversations: list[_Conversation]) -> Piece:
    piece = Piece()
    for entry in conversations:
        name, email = parseaddr(entry.from_email)
        author = Person("user" if entry.incoming else "assistant", email=email)
        message = Message(
            "note" if entry.private or entry.source == _FORWARDED_EMAIL else author.role,
            clean(entry.body or entry.body_text),
            media=tuple(attachment.media for attachment in entry.attachments),
            time=parse_time(entry.created_at),
            automated="bot" if entry.auto_response else None,
        )
        piece.posts.append(Post(message, str(entry.id), str(entry.user_id)))
        # Replies go out from the shop's mailbox, whose name is nobody's.
        if entry.incoming:
            piece.people.append(replace(author, name=name))
    return piece


def _ticket(ticket: _Ticket, export: Export) -> None:
    outbound = ticket.source == _OUTBOUND_EMAIL
    opening = Message(
        "assistant" if outbound else "user",
        clean(ticket.description or ticket.description_text) or ticket.subject,
        media=tuple(attachment.media for attachment in ticket.attachments),
        time=parse_time(ticket.created_at),
    )
    replies = _piece(ticket.conversations or [])
    # A listing has no descriptions, and its subjects must not displace one from another file.
    described = ticket.description or ticket.description_text
    piece = Piece(
        [Post(opening, "description" if described else "subject", opens=True), *replies.posts],
        people=[ticket.requester.person, *replies.people],
        customer_id=text_of(ticket.requester_id),
        started_at=opening.time,
        brand=text_of(ticket.product_id),
        channel=_CHANNELS.get(ticket.source, text_of(ticket.source or None)),
    )
    export.ticket(ticket.id, piece, complete=ticket.conversations is not None)
    if len(replies.posts) == _EMBEDDED:
        export.page(("conversations", "of", str(ticket.id)), more=True)


def _conversation(entry: _Conversation, export: Export) -> None:
    export.messages(entry.ticket_id, _piece([entry]))
    export.page(("conversations", "of", str(entry.ticket_id)), more=False)


def _contact(contact: _Contact, export: Export) -> None:
    export.users[str(contact.id)] = contact.person


def _agent(agent: _Agent, export: Export) -> None:
    export.users[str(agent.id)] = replace(agent.contact.person, role="assistant")


def _rating(rating: _Rating, export: Export) -> None:
    export.add(rating.ticket_id, Piece(rating=text_of(rating.ratings.get("default_question"))))


def _finish(whole: Piece, users: Mapping[str, Person]) -> None:
    if any(post.id == "description" for post in whole.posts):
        whole.posts = [post for post in whole.posts if post.id != "subject"]
    customers = (post.author for post in whole.posts if post.message.role == "user")
    whole.customer_id = whole.customer_id or next(customers, None) or None


def _is_ticket(record: Json) -> bool:
    return has("id", "requester_id")(record) and bool(
        isinstance(record.get("status"), int)
        or {"responder_id", "description_text", "conversations"} & record.keys()
    )


READER = HelpDesk(
    name="freshdesk",
    envelopes=["results", "tickets", "ticket", "conversations", "contacts"],
    shapes=[
        Shape(_is_ticket, _Ticket, _ticket),
        Shape(has("ticket_id", "incoming", "private"), _Conversation, _conversation),
        Shape(has("ticket_id", "ratings"), _Rating, _rating),
        Shape(has("id", "contact", "ticket_scope"), _Agent, _agent),
        Shape(has("id", "name", "email", "mobile"), _Contact, _contact),
    ],
    finish=_finish,
).reader
