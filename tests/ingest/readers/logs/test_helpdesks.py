from datetime import UTC, datetime

import pytest

DESKS = ["zendesk", "intercom", "freshdesk", "chatwoot", "gorgias"]


@pytest.mark.parametrize("desk", DESKS)
def test_one_ticket_reads_the_same_from_every_help_desk(read, desk, caplog):
    [ticket] = dialogues = read(desk)
    assert (dialogues.rejects, caplog.messages) == ([], [])
    assert (ticket.source_id, ticket.customer_id, ticket.channel) == ("41", "900", "email")
    assert ticket.started_at == datetime(2026, 3, 3, 10, tzinfo=UTC)
    assert ticket.rating == {"zendesk": "good", "freshdesk": "103"}.get(desk, "5")
    assert ("user", "Ines Okafor") in {(person.role, person.name) for person in ticket.people}
    question, bot, note, answer = [m for m in ticket.messages if m.role != "tool"][:4]
    assert (question.role, question.content) == ("user", "The shade is cracked.")
    assert [(m.url, m.name) for m in question.media] == [
        ("https://example.com/shade.jpg", "shade.jpg")
    ]
    assert (bot.role, bot.automated) == ("assistant", "bot")
    assert (note.role, note.content.removesuffix(" @Kim")) == ("note", "Third one this week.")
    assert (answer.role, answer.content) == ("assistant", "A new shade ships today.")
    assert answer.automated == ("canned" if desk in ("zendesk", "gorgias") else None)
    assert all(message.time for message in ticket.messages)


@pytest.mark.parametrize("desk", DESKS)
def test_files_may_come_in_any_order_and_twice(read, desk, request):
    files = sorted((request.path.parents[2] / "fixtures" / "logs" / desk).iterdir())
    [expected] = read(desk)
    copies = {f"copy-{file.name}": file.read_text() for file in files}
    [ticket] = read(desk, *reversed(files), files=copies)
    assert (ticket.id, ticket.messages) == (expected.id, expected.messages)


@pytest.mark.parametrize(
    ("desk", "event"),
    [
        ("intercom", "Custom action finished: Resend part (success)"),
        ("chatwoot", "Conversation was marked resolved"),
    ],
)
def test_action_events_are_logged_tool_messages(read, desk, event):
    [ticket] = read(desk)
    assert [(m.content, m.observation) for m in ticket.messages if m.role == "tool"] == [
        (event, "logged")
    ]


@pytest.mark.parametrize("desk", ["zendesk", "intercom"])
def test_brands_go_by_name(read, desk):
    assert read(desk)[0].brand == "Lumen"


def ticket(id, **more):
    return {"id": id, "description": "Hi", "requester_id": 9, "status": "open", **more}


def comment(id, author, **more):
    return {"id": id, "author_id": author, "body": f"text {id}", "public": True, **more}


@pytest.mark.parametrize(
    ("name", "page"),
    [
        ("comments_77.json", {}),
        ("c.json", {"ticket_id": 77}),
        ("c.json", {"previous_page": "https://example.com/api/v2/tickets/77/comments.json"}),
    ],
)
def test_zendesk_comments_find_their_ticket(read, name, page):
    comments = {"comments": [comment(1, 5), comment(2, 9)], **page}
    dialogues = read("zendesk", files={name: comments, "t.json": [ticket(77), ticket(78)]})
    assert dict(zip((d.source_id for d in dialogues), dialogues.turns, strict=True)) == {
        "77": [("assistant", "text 1"), ("user", "text 2")],
        "78": [("user", "Hi")],
    }


def test_zendesk_comments_alone_are_a_dialogue_that_the_customer_opens(read):
    dialogues = read("zendesk", files={"c.json": {"comments": [comment(1, 5), comment(2, 6)]}})
    assert dialogues.turns == [[("user", "text 1"), ("assistant", "text 2")]]


def test_zendesk_json_export_and_ticket_events_are_read(read):
    requester = {"id": 5, "name": "Ines Okafor", "role": "end-user"}
    exported = {"id": 1, "subject": "Hi", "requester": requester, "comments": [comment(1, 5)]}
    event = {
        "ticket_id": 1,
        "via": "Web form",
        "child_events": [comment(2, 6, event_type="Comment")],
    }
    dialogues = read("zendesk", files={"a.jsonl": exported, "b.json": {"ticket_events": [event]}})
    assert dialogues.turns == [[("user", "text 1"), ("assistant", "text 2")]]
    assert dialogues[0].people[0].name == "Ines Okafor"


def test_a_bad_record_in_a_page_is_rejected_alone(read):
    page = {"tickets": [ticket(1), ticket(2, created_at="soon"), 7, ticket(3)]}
    dialogues = read("zendesk", files={"t.json": page})
    assert [dialogue.source_id for dialogue in dialogues] == ["1", "3"]
    assert len(dialogues.rejects) == 2


def test_tickets_without_their_messages_are_warned_of(read, caplog):
    read("zendesk", files={"t.json": {"tickets": [ticket(1), ticket(2)]}})
    assert "2 Zendesk ticket(s) came without their messages" in caplog.text


GORGIAS = {"ticket_id": 1, "from_agent": True, "created_datetime": "2026-03-03", "body_text": "Hi"}
FRESHDESK = {"ticket_id": 1, "incoming": True, "private": False, "body": "Hi"}
CHATWOOT = {"conversation_id": 1, "inbox_id": 1, "message_type": 0, "content": "Hi"}
INTERCOM = {"type": "conversation", "id": "1", "source": {"body": "Hi"}}
CONTACT = {"contact": {"id": 1}}
PAGES = {
    "zendesk": (
        {"tickets": [ticket(1)], "meta": {"has_more": True}},
        {"tickets": [ticket(2)], "meta": {"has_more": False}},
    ),
    "intercom": (
        {"conversations": [INTERCOM], "pages": {"next": {"starting_after": "x"}}},
        {"conversations": [], "pages": {"page": 2}},
    ),
    "freshdesk": (ticket(1, status=2, conversations=[FRESHDESK] * 10), [FRESHDESK]),
    "chatwoot": (
        {"meta": CONTACT, "payload": [CHATWOOT] * 20},
        {"meta": CONTACT, "payload": [CHATWOOT]},
    ),
    "gorgias": (
        {"data": [GORGIAS, GORGIAS | {"ticket_id": 2}], "meta": {"next_cursor": "x"}},
        {"data": [GORGIAS], "meta": {"next_cursor": None}},
    ),
}


@pytest.mark.parametrize("desk", DESKS)
def test_a_missing_last_page_is_warned_of(read, desk, caplog):
    first, last = PAGES[desk]
    read(desk, files={"last.json": last, "first.json": first})
    assert "mid-pagination" not in caplog.text
    read(desk, files={"first.json": first})
    assert "first.json: the export stops mid-pagination" in caplog.text


def test_the_last_page_of_one_ticket_does_not_end_another(read, caplog):
    first, _ = PAGES["chatwoot"]
    other = {"meta": CONTACT, "payload": [CHATWOOT | {"conversation_id": 2}]}
    read("chatwoot", files={"first.json": first, "other.json": other})
    assert "mid-pagination" in caplog.text


@pytest.mark.parametrize(
    ("desk", "lengths"),
    [
        ("zendesk", [1, 2]),
        ("intercom", [3, 4]),
        ("freshdesk", [3]),
        ("chatwoot", [2, 5, 27]),
    ],
)
def test_public_samples_are_read_whole(read, data, desk, lengths):
    dialogues = read(desk, *sorted((data / "helpdesks" / desk).glob("*.json")))
    assert (sorted(map(len, dialogues.turns)), dialogues.rejects) == (lengths, [])
    for _, text in (turn for turns in dialogues.turns for turn in turns):
        assert not any(left in text for left in ("<p>", "<div", "wrote:", "regards,"))


def test_a_whole_rating_has_no_decimal_point(read):
    conversation = INTERCOM | {"conversation_rating": {"rating": 5.0}}
    assert read("intercom", files={"c.json": conversation})[0].rating == "5"
