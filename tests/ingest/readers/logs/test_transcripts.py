import pytest

MESSAGING = """(16:12:54) Lumi: Hi! How can I help?
(16:13:31) Web User 6ae1f0: The shade is cracked.
It came today: in a wet box.
(16:13:33) Lumi: I will fetch someone.
(16:14:00) Web User 6ae1f0 uploaded: shade.jpg
URL: https://example.com/shade.jpg
Type: image/jpeg
Size: 2048
(16:22:11) Tom Berg: A new shade ships today."""
CHAT = """Chat started: 2026-03-03 10:00 AM UTC

(10:00:01 AM) *** Ines Okafor joined the chat ***
(10:00:05 AM) Ines Okafor: The shade is cracked.
(10:00:50 AM) Customer Service: Sorry for the wait.
(10:01:20 AM) *** Tom Berg joined the chat ***
(10:01:30 AM) Tom Berg: A new shade ships today.
(10:02:00 AM) *** Ines Okafor left the chat ***"""
NAMES = "(10:00:05) Ines Okafor: The shade is cracked.\n(10:00:09) Tom Berg: Oh no."


def ticket(transcript, subject="Conversation with Web User 6ae1f0", public=True):
    heading = {"id": 1, "author_id": 9, "body": subject, "public": True}
    said = {"id": 2, "author_id": -1, "body": transcript, "public": public}
    return {
        "id": 41,
        "requester_id": 9,
        "subject": subject,
        "description": subject,
        "created_at": "2026-03-03T10:00:00Z",
        "comments": [
            heading | {"created_at": "2026-03-03T10:00:00Z"},
            said | {"created_at": "2026-03-03T10:30:00Z", "via": {"channel": "chat_transcript"}},
        ],
    }


def sides(dialogue):
    return [message.automated or message.role for message in dialogue.messages]


@pytest.mark.parametrize("public", [True, False])
def test_a_transcript_gives_the_customer_the_bot_and_the_agent_their_turns(read, public):
    [chat] = read("zendesk", files={"t.json": ticket(MESSAGING, public=public)})
    assert sides(chat) == ["bot", "user", "bot", "user", "assistant"]
    assert chat.messages[1].content == "The shade is cracked.\nIt came today: in a wet box."
    assert [(m.url, m.name) for m in chat.messages[3].media] == [
        ("https://example.com/shade.jpg", "shade.jpg")
    ]
    assert [(p.role, p.name) for p in chat.people] == [("assistant", "Tom Berg")]


def test_an_older_chat_loses_its_notices(read):
    [chat] = read("zendesk", files={"t.json": ticket(CHAT, "Chat with Ines Okafor")})
    assert sides(chat) == ["user", "bot", "assistant"]


def test_a_transcript_whose_customer_is_unknown_is_refused_until_a_name_is_given(read):
    files = {"t.json": {"ticket_id": 41, "comments": ticket(NAMES)["comments"][1:]}}
    [refusal] = read("zendesk", files=files).rejects
    assert "--agent-role" in refusal.reason
    assert sides(read("zendesk", files=files, agent_roles=("tom berg",))[0]) == [
        "user",
        "assistant",
    ]
    files["u.json"] = {"users": [{"id": 5, "name": "Thomas", "alias": "Tom Berg", "role": "agent"}]}
    assert sides(read("zendesk", files=files)[0]) == ["user", "assistant"]


def test_a_transcript_in_an_unknown_form_is_refused(read):
    dialogues = read("zendesk", files={"t.json": ticket("Ines said hello, and Tom too")})
    assert (dialogues, len(dialogues.rejects)) == ([], 1)


def test_a_transcript_that_a_customer_mails_stays_one_message(read):
    mailed = {"id": 1, "author_id": 9, "body": NAMES, "via": {"channel": "email"}}
    assert read("zendesk", files={"c.json": {"comments": [mailed]}}).turns == [[("user", NAMES)]]


def logged(second, side, reference="zen:sunco:conversation_message:6a", **more):
    return {
        "id": f"01J{second}",
        "reference": reference,
        "created_at": f"2026-03-03T10:00:{second}Z",
        "author": {"type": side, "display_name": side.title(), "zen:support:user_id": 9},
        "content": {"type": "text", "text": f"at {second}"},
        **more,
    }


LOG = {
    "events": [
        logged(10, "bot"),
        logged(20, "user", content={"type": "image", "mediaUrl": "https://example.com/a.jpg"}),
        logged(30, "agent"),
        logged(40, "agent", "zen:ticket_event:7", metadata={"public": False}),
    ],
    "links": {"next": "https://example.com/api/v2/tickets/41/conversation_log?page=x"},
    "meta": {"has_more": False},
}
HISTORY = [
    {"type": "chat.memberjoin", "nick": "visitor:1", "name": "Ines"},
    {"type": "chat.msg", "sender_type": "Trigger", "msg": "Hello!"},
    {"type": "chat.msg", "sender_type": "Visitor", "msg": "It is cracked."},
    {"type": "chat.msg", "sender_type": "Agent", "name": "Tom", "msg": "Oh no."},
]
CHATS = {
    "chats": [
        {
            "id": "2603.1.Sj",
            "zendesk_ticket_id": 41,
            "visitor": {"id": "1-a", "name": "Ines"},
            "history": [
                line | {"timestamp": f"2026-03-03T10:00:0{at}Z"} for at, line in enumerate(HISTORY)
            ],
        }
    ]
}


@pytest.mark.parametrize(("payload", "notes"), [(LOG, ["note"]), (CHATS, [])])
@pytest.mark.parametrize("beside", [{}, {"t.json": ticket(MESSAGING)}])
def test_a_log_with_sides_takes_the_transcripts_place(read, payload, notes, beside):
    [chat] = read("zendesk", files={"log.json": payload, **beside})
    assert (chat.source_id, sides(chat)) == ("41", ["bot", "user", "assistant", *notes])
