"""Intercom: conversations of API versions 1 and 2, alone or in pages, and contacts."""

import logging

from msgspec import Struct, field

from shopcorpus.ingest.dates import parse_time
from shopcorpus.ingest.readers.logs.cleaning import clean
from shopcorpus.ingest.readers.logs.helpdesk import Export, HelpDesk, Id, Json, Shape, dig, text_of
from shopcorpus.ingest.readers.logs.threads import Piece, Post
from shopcorpus.schemas.conversation import Media, Message, Person, Role

log = logging.getLogger(__name__)

_CUSTOMERS = ("user", "lead", "contact", "visitor")
_MAX_PARTS = 500


class _Author(Struct):
    type: str = ""
    id: Id = ""
    name: str = ""
    email: str = ""
    phone: str = ""
    from_ai_agent: bool = False

    @property
    def is_bot(self) -> bool:
        # Workflows post as an admin with an address of this form.
        operator = self.email.startswith("operator+") and self.email.endswith("@intercom.io")
        return self.type == "bot" or self.from_ai_agent or operator

    @property
    def person(self) -> Person:
        side = self.type in _CUSTOMERS
        return Person("user" if side else "assistant", self.name, self.email, self.phone)


class _Attachment(Struct):
    url: str = ""
    name: str = ""
    content_type: str = ""


class _Part(Struct):
    id: Id = ""
    type: str = ""
    part_type: str = "comment"
    subject: str = ""
    body: str = ""
    author: _Author = field(default_factory=_Author)
    created_at: Id = ""
    delivered_as: str = ""
    attachments: list[_Attachment] = []
    event_details: Json = {}


class _Parts(Struct):
    conversation_parts: list[_Part] = []
    total_count: int = 0


class _Contacts(Struct):
    contacts: list[_Author] = []


class _Conversation(Struct):
    id: Id
    created_at: Id = ""
    source: _Part | None = None
    conversation_parts: _Parts | list[_Part] | None = None
    contacts: _Contacts | list[_Author] = []
    conversation_rating: Json = {}
    custom_attributes: Json = {}
    # The names of version 1.
    conversation_message: _Part | None = None
    user: _Author | None = None


def _message(part: _Part, created_at: Id) -> Message:
    time = parse_time(created_at)
    if not part.body and (action := dig(part.event_details, "action", "name")):
        result = dig(part.event_details, "action", "result")
        event = f"{part.part_type.replace('_', ' ').capitalize()}: {action}"
        return Message(
            "tool", f"{event} ({result})" if result else event, observation="logged", time=time
        )
    role: Role = "note" if "note" in part.part_type.split("_") else part.author.person.role
    campaign = part.delivered_as in ("automated", "campaigns_initiated", "operator_initiated")
    return Message(
        role,
        clean(part.body or part.subject),
        media=tuple(Media(a.url, a.name, a.content_type) for a in part.attachments),
        time=time,
        automated="bot" if role != "user" and (part.author.is_bot or campaign) else None,
    )


def _conversation(chat: _Conversation, export: Export) -> None:
    listed = chat.conversation_parts
    parts = listed if isinstance(listed, _Parts) else _Parts(listed or [])
    replies = parts.conversation_parts
    posts = [Post(_message(part, part.created_at), str(part.id)) for part in replies]
    authors = [part.author for part in replies]
    if opening := chat.source or chat.conversation_message:
        posts.insert(0, Post(_message(opening, chat.created_at), "source", opens=True))
        authors.insert(0, opening.author)
    contacts = chat.contacts if isinstance(chat.contacts, list) else chat.contacts.contacts
    everyone = [*contacts, *filter(None, [chat.user]), *authors]
    piece = Piece(
        posts,
        people=[author.person for author in everyone if not author.is_bot],
        customer_id=next((text_of(a.id) for a in everyone if a.type in _CUSTOMERS), None),
        started_at=parse_time(chat.created_at),
        brand=text_of(chat.custom_attributes.get("Brand")),
        channel=_channel(opening),
        rating=text_of(chat.conversation_rating.get("rating")),
    )
    export.ticket(chat.id, piece, complete=listed is not None)
    if parts.total_count > len(replies) or len(replies) == _MAX_PARTS:
        log.warning(
            "%s, line %d: a conversation is incomplete: Intercom returns %d parts at most.",
            export.source.name,
            export.line,
            _MAX_PARTS,
        )


def _channel(opening: _Part | None) -> str | None:
    if opening is None:
        return None
    return "chat" if opening.type.startswith("conversation") else opening.type or None


def _contact(contact: _Author, export: Export) -> None:
    export.users[str(contact.id)] = contact.person


def _is_conversation(record: Json) -> bool:
    return "id" in record and bool(
        {"conversation_parts", "conversation_message"} & record.keys()
        or (record.get("type") == "conversation" and "source" in record)
    )


READER = HelpDesk(
    name="intercom",
    envelopes=["conversations", "data", "item", "admins"],
    shapes=[
        Shape(_is_conversation, _Conversation, _conversation),
        Shape(
            lambda record: record.get("type") in (*_CUSTOMERS, "admin") and "email" in record,
            _Author,
            _contact,
            lambda record: {"workspace_id", "away_mode_enabled"} & record.keys(),
        ),
    ],
    has_more=lambda page: bool(dig(page, "pages", "next")) if "pages" in page else None,
    by_time=False,
).reader
