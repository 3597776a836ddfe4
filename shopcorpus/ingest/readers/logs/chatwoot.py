"""Chatwoot: messages and conversations, from the API or from webhooks."""

import re
from urllib.parse import unquote

from msgspec import Struct, field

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
from shopcorpus.schemas.conversation import Media, Message, Person, Role

# The API numbers them, and webhooks name them.
_TYPES = ("incoming", "outgoing", "activity", "template")
_NUMBERED = {str(number): name for number, name in enumerate(_TYPES)}
_ROLES: dict[str, Role] = {"incoming": "user", "activity": "tool"}
_MENTION = re.compile(r"\[(@[^\]\n]{1,100})\]\(mention://[^)\s]*\)")
_PAGE = 20


class _Sender(Struct):
    id: Id = ""
    type: str = ""
    name: str = ""
    email: str = ""
    phone_number: str = ""


class _Attachment(Struct):
    data_url: str = ""
    file_type: str = ""


class _Message(Struct):
    message_type: Id
    id: Id = ""
    conversation_id: Id = ""
    content: str = ""
    content_type: str = ""
    private: bool = False
    created_at: float | str = ""
    sender: _Sender = field(default_factory=_Sender)
    sender_type: str = ""
    content_attributes: Json = {}
    additional_attributes: Json = {}
    attachments: list[_Attachment] = []
    conversation: Json = {}


class _Meta(Struct):
    sender: _Sender = field(default_factory=_Sender)
    channel: str = ""


class _Conversation(Struct):
    id: Id
    messages: list[_Message] = []
    meta: _Meta = field(default_factory=_Meta)
    channel: str = ""
    created_at: float | str = ""


def _piece(entry: _Message) -> Piece:
    kind = _NUMBERED.get(str(entry.message_type), str(entry.message_type))
    if kind not in _TYPES:
        raise ValueError(f"`message_type` is none of 0 to 3, {', '.join(_TYPES)}")
    role = "note" if entry.private else _ROLES.get(kind, "assistant")
    attributes, sender = entry.content_attributes, entry.sender
    bot = kind == "template" or bool(
        re.search("bot|captain", sender.type + entry.sender_type, re.IGNORECASE)
        or attributes.get("automation_rule_id")
        or entry.additional_attributes.get("campaign_id")
    )
    canned = "template_params" in entry.additional_attributes
    text = entry.content or str(dig(attributes, "email", "html_content", "full") or "")
    message = Message(
        role,
        "" if attributes.get("deleted") else _MENTION.sub(r"\1", clean(text)),
        observation="logged" if role == "tool" else None,
        media=tuple(map(_media, entry.attachments)),
        time=parse_time(entry.created_at),
        automated="bot" if bot else "canned" if canned else None,
    )
    rating = dig(attributes, "submitted_values", "csat_survey_response", "rating")
    email = "email" if entry.content_type == "incoming_email" else None
    return Piece(
        [Post(message, str(entry.id), position=entry.id if isinstance(entry.id, int) else 0)],
        people=[] if bot else [_person(sender, customer=role == "user")],
        customer_id=text_of(sender.id) if role == "user" else None,
        channel=_channel(str(entry.conversation.get("channel", ""))) or email,
        rating=text_of(rating),
    )


def _media(attachment: _Attachment) -> Media:
    name = unquote(attachment.data_url.partition("?")[0].rpartition("/")[2])
    return Media(attachment.data_url, name, attachment.file_type)


def _person(sender: _Sender, *, customer: bool) -> Person:
    return Person(
        "user" if customer else "assistant", sender.name, sender.email, sender.phone_number
    )


def _channel(name: str) -> str | None:
    return name.removeprefix("Channel::").lower() or None


def _message(entry: _Message, export: Export) -> None:
    conversation = entry.conversation_id or entry.conversation.get("id")
    if not conversation:
        raise ValueError("the message has no `conversation_id`")
    export.messages(conversation, _piece(entry))


def _conversation(chat: _Conversation, export: Export) -> None:
    pieces = list(map(_piece, chat.messages))
    piece = Piece(
        people=[_person(chat.meta.sender, customer=True)],
        customer_id=text_of(chat.meta.sender.id),
        started_at=parse_time(chat.created_at),
        channel=_channel(chat.meta.channel or chat.channel),
    )
    # A listing holds only the last message of each conversation.
    export.ticket(chat.id, piece, complete=len(pieces) > 1)
    for piece in pieces:
        export.add(chat.id, piece)


def _has_more(page: Json) -> bool | None:
    """A page of messages does not say, but only a full one can have others before it."""
    messages = page.get("payload")
    if isinstance(messages, list) and dig(page, "meta", "contact"):
        return len(messages) == _PAGE
    return None


READER = HelpDesk(
    name="chatwoot",
    envelopes=["payload", "data", "conversations"],
    shapes=[
        Shape(
            has("message_type", "content"),
            _Message,
            _message,
            lambda record: {"inbox_id", "inbox", "private", "content_attributes"} & record.keys(),
        ),
        Shape(has("id", "inbox_id", "messages"), _Conversation, _conversation),
    ],
    has_more=_has_more,
).reader
