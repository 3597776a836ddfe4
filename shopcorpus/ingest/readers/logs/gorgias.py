"""Gorgias: tickets, messages and satisfaction surveys, alone or in pages."""

from msgspec import Struct, field

from shopcorpus.ingest.dates import parse_time
from shopcorpus.ingest.readers.logs.cleaning import clean
from shopcorpus.ingest.readers.logs.helpdesk import (
    Export,
    HelpDesk,
    Id,
    Json,
    Shape,
    has,
    text_of,
)
from shopcorpus.ingest.readers.logs.threads import Piece, Post
from shopcorpus.schemas.conversation import Media, Message, Person


class _Sender(Struct):
    id: Id = ""
    name: str = ""
    firstname: str = ""
    lastname: str = ""
    email: str = ""

    def person(self, *, agent: bool) -> Person:
        name = self.name or f"{self.firstname} {self.lastname}".strip()
        return Person("assistant" if agent else "user", name, self.email)


class _Attachment(Struct):
    url: str = ""
    name: str = ""
    content_type: str = ""


class _Message(Struct):
    from_agent: bool
    id: Id = ""
    ticket_id: Id = ""
    public: bool = True
    channel: str = ""
    via: str = ""
    rule_id: Id = ""
    macros: list[object] = []
    sender: _Sender = field(default_factory=_Sender)
    stripped_text: str = ""
    body_html: str = ""
    body_text: str = ""
    created_datetime: str = ""
    attachments: list[_Attachment] = []


class _Survey(Struct):
    ticket_id: Id = ""
    score: int | None = None


class _Ticket(Struct):
    id: Id
    channel: str = ""
    created_datetime: str = ""
    customer: _Sender = field(default_factory=_Sender)
    satisfaction_survey: _Survey = field(default_factory=_Survey)
    messages: list[_Message] | None = None


def _piece(entry: _Message) -> Piece:
    author = entry.sender.person(agent=entry.from_agent)
    private = not entry.public or entry.channel == "internal-note"
    bot = entry.from_agent and (
        entry.rule_id or entry.via == "rule" or entry.sender.email.startswith("bot@")
    )
    message = Message(
        "note" if private else author.role,
        clean(entry.stripped_text or entry.body_html or entry.body_text),
        media=tuple(Media(a.url, a.name, a.content_type) for a in entry.attachments),
        time=parse_time(entry.created_datetime),
        automated="bot" if bot else "canned" if entry.macros else None,
    )
    return Piece(
        [Post(message, str(entry.id))],
        people=[] if bot else [author],
        customer_id=None if entry.from_agent else text_of(entry.sender.id),
        channel=None if private else entry.channel or None,
    )


def _message(entry: _Message, export: Export) -> None:
    export.messages(entry.ticket_id, _piece(entry))


def _ticket(ticket: _Ticket, export: Export) -> None:
    pieces = list(map(_piece, ticket.messages or ()))
    piece = Piece(
        people=[ticket.customer.person(agent=False)],
        customer_id=text_of(ticket.customer.id),
        started_at=parse_time(ticket.created_datetime),
        channel=ticket.channel or None,
        rating=text_of(ticket.satisfaction_survey.score),
    )
    export.ticket(ticket.id, piece, complete=ticket.messages is not None)
    for piece in pieces:
        export.add(ticket.id, piece)


def _survey(survey: _Survey, export: Export) -> None:
    export.add(survey.ticket_id, Piece(rating=text_of(survey.score)))


def _has_more(page: Json) -> bool | None:
    meta = page.get("meta")
    if isinstance(meta, dict) and {"next_cursor", "next_page"} & meta.keys():
        return bool(meta.get("next_cursor") or meta.get("next_page"))
    return None


def _is_ticket(record: Json) -> bool:
    return has("id", "created_datetime")(record) and bool({"customer", "messages"} & record.keys())


READER = HelpDesk(
    name="gorgias",
    envelopes=["data", "tickets", "ticket"],
    shapes=[
        Shape(has("ticket_id", "from_agent"), _Message, _message, has("created_datetime")),
        Shape(has("ticket_id", "score", "scored_datetime"), _Survey, _survey),
        Shape(_is_ticket, _Ticket, _ticket),
    ],
    has_more=_has_more,
).reader
