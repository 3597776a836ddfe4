from datetime import UTC, datetime

import pytest

from shopcorpus.schemas.conversation import Score

DESKS = ["zendesk", "intercom", "freshdesk", "chatwoot", "gorgias", "helpscout"]


@pytest.mark.parametrize("desk", DESKS)
def test_one_ticket_reads_the_same_from_every_help_desk(read, desk, caplog):
    [ticket] = dialogues = read(desk)
    assert (dialogues.rejects, caplog.messages) == ([], [])
    assert (ticket.source_id, ticket.customer_id, ticket.channel) == ("41", "900", "email")
    assert ticket.started_at == datetime(2026, 3, 3, 10, tzinfo=UTC)
    rating = {"zendesk": "good", "freshdesk": "103", "helpscout": "great"}.get(desk, "5")
    assert (ticket.rating, ticket.scores) == (rating, (Score("rating", rating, True),))
    assert ("user", "Ines Okafor") in {(person.role, person.name) for person in ticket.people}
    question, bot, note, answer = [m for m in ticket.messages if m.role != "tool"][:4]
    assert (question.role, question.content) == ("user", "The shade is cracked.")
    assert [(m.url, m.name) for m in question.media] == [
        ("https://example.com/shade.jpg", "shade.jpg")
    ]
    assert (bot.role, bot.automated) == ("assistant", "bot")
    assert (note.role, note.content.removesuffix(" @Kim")) == ("note", "Third one this week.")
    assert (answer.role, answer.content) == ("assistant", "A new shade ships today.")
    assert answer.automated == ("canned" if desk in ("zendesk", "gorgias", "helpscout") else None)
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
        ("helpscout", "You ran the Resend part workflow"),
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
HELPSCOUT = {"id": 1, "threads": 0, "createdAt": "2026-03-03", "createdBy": {"id": 9}}
PAGES = {
    "helpscout": (
        {
            "_embedded": {"conversations": [HELPSCOUT]},
            "_links": {"next": {"href": "x"}},
            "page": {"totalPages": 2},
        },
        {"_embedded": {"conversations": [HELPSCOUT | {"id": 2}]}, "page": {"totalPages": 2}},
    ),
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


def roles(dialogues):
    return [role for role, _ in dialogues.turns[0]]


def test_an_assignee_with_no_role_is_an_agent(read):
    people = {"requester": {"id": 9, "name": "Ines"}, "assignee": {"id": 5, "name": "Tom"}}
    exported = {"id": 1, "subject": "Hi", **people, "comments": [comment(1, 9), comment(2, 5)]}
    dialogues = read("zendesk", files={"t.json": [exported]})
    assert roles(dialogues) == ["user", "assistant"]
    assert [(p.role, p.name) for p in dialogues[0].people] == [
        ("user", "Ines"),
        ("assistant", "Tom"),
    ]


@pytest.mark.parametrize(("role", "side"), [("end-user", "user"), ("agent", "assistant")])
def test_someone_in_copy_has_their_own_side_or_the_ticket_is_refused(read, role, side):
    files = {"t.json": ticket(1, email_cc_ids=[7], comments=[comment(1, 9), comment(2, 7)])}
    [refusal] = read("zendesk", files=files).rejects
    assert "Export the users" in refusal.reason
    files["u.json"] = {"users": [{"id": 7, "name": "Kim", "role": role}]}
    assert roles(read("zendesk", files=files)) == ["user", side]


def test_an_agent_who_opens_a_ticket_for_a_customer_is_not_the_customer(read):
    users = [{"id": 9, "role": "agent"}, {"id": 7, "role": "end-user"}]
    opened = ticket(1, users=users, comments=[comment(1, 9), comment(2, 7)])
    dialogues = read("zendesk", files={"t.json": opened})
    assert (roles(dialogues), dialogues[0].customer_id) == (["assistant", "user"], "7")


def test_unknown_authors_are_warned_of_unless_another_ticket_shows_them(read, caplog):
    first = ticket(1, comments=[comment(1, 9), comment(2, 5)])
    read("zendesk", files={"t.json": [first, ticket(2, assignee_id=5, comments=[comment(3, 9)])]})
    assert not caplog.messages
    read("zendesk", files={"t.json": [first]})
    assert "1 Zendesk ticket(s) have unknown authors" in caplog.text


def test_in_freshdesk_the_author_outranks_the_direction(read):
    by_mail, by_api = FRESHDESK | {"id": 1, "user_id": 5}, FRESHDESK | {"id": 2, "user_id": 9}
    opened = ticket(1, responder_id=5, conversations=[by_mail, by_api | {"incoming": False}])
    assert roles(read("freshdesk", files={"t.json": opened})) == ["user", "assistant", "user"]


def test_one_list_may_hold_the_comments_of_several_tickets(read):
    comments = [comment(1, 9, ticket_id=1), comment(2, 8, ticket_id=2)]
    dialogues = read("zendesk", files={"c.json": {"comments": comments}})
    assert dialogues.turns == [[("user", "text 1")], [("user", "text 2")]]


def test_a_comment_of_any_type_is_read(read):
    dialogues = read("zendesk", files={"t.json": ticket(1, comments=[comment(1, 9, type="Tweet")])})
    assert dialogues.turns == [[("user", "text 1")]]


def test_a_deleted_ticket_is_no_dialogue(read):
    deleted = ticket(1, status="deleted", description="SCRUBBED")
    assert [r.reason for r in read("zendesk", files={"t.json": deleted}).rejects] == [
        "the ticket was deleted"
    ]


def thread(id, type="message", by="user", **more):
    said = {"id": id, "type": type, "body": f"text {id}", "createdAt": f"2026-03-03T10:0{id}:00Z"}
    return said | {"createdBy": {"id": 9 if by == "customer" else 5, "type": by}, **more}


@pytest.mark.parametrize(
    ("said", "role"),
    [
        (thread(2), "assistant"),
        (thread(2, "customer"), "user"),
        (thread(2, "beaconchat", "customer"), "user"),
        (thread(2, "chat"), "assistant"),
        (thread(2, "phone"), "note"),
        (thread(2, "forwardparent"), "note"),
        (thread(2, state="hidden"), "note"),
        (thread(2, state="draft"), None),
        (thread(2, state="underreview"), None),
    ],
)
@pytest.mark.parametrize("version", [1, 2])
def test_help_scouts_threads_come_newest_first_and_each_has_its_role(read, said, role, version):
    threads = {"threads": [said, thread(1, "customer", "customer")]}
    fields = {"customFields": [{"id": 1, "name": "Topic", "text": "Damage"}]}
    payload = HELPSCOUT | fields | {"threads": 2, "_embedded": threads}
    dialogues = read(
        "helpscout", files={"c.json": payload if version == 2 else {"item": HELPSCOUT | threads}}
    )
    assert dialogues.turns == [[("user", "text 1"), *[(role, "text 2")] * bool(role)]]
    assert dialogues[0].customer_id == "9"


@pytest.mark.parametrize(
    ("desk", "payload", "verdicts"),
    [
        ("zendesk", lambda v: ticket(1, satisfaction_rating={"score": v}), {"bad": False}),
        (
            "intercom",
            lambda v: INTERCOM | {"conversation_rating": {"rating": v}},
            {4: True, 3: None, 2: False},
        ),
        (
            "freshdesk",
            lambda v: {"ticket_id": 1, "ratings": {"default_question": v}},
            {101: True, 100: None, -103: False, 1: True, 3: False},
        ),
        (
            "helpscout",
            lambda v: {"results": [{"id": 1, "ratingId": v, "ratingCustomerId": 9}]},
            {1: True, 2: None, 3: False},
        ),
    ],
)
def test_a_rating_means_what_its_help_desk_says(read, desk, payload, verdicts):
    scores = {value: read(desk, files={"r.json": payload(value)})[0].scores for value in verdicts}
    assert {value: score.liked for value, (score,) in scores.items()} == verdicts


REPLY = {"body": "Hello", "author": {"type": "admin"}}
COMMENTS = {"ticket_id": 1, "comments": [comment(1, 9), comment(2, 5)]}


@pytest.mark.parametrize(
    ("desk", "payload"),
    [
        ("zendesk", COMMENTS | {"next_page": "x"}),
        ("zendesk", COMMENTS | {"next_page": None, "count": 102}),
        ("zendesk", {"comments": COMMENTS["comments"], "meta": {"has_more": True}}),
        (
            "intercom",
            INTERCOM | {"conversation_parts": {"conversation_parts": [REPLY], "total_count": 2}},
        ),
        ("intercom", INTERCOM | {"conversation_parts": {"conversation_parts": [REPLY] * 500}}),
        ("gorgias", {"data": [GORGIAS], "meta": {"next_cursor": "x"}}),
        ("helpscout", {"_embedded": {"threads": [thread(2)]}, "page": {"totalElements": 51}}),
        ("helpscout", HELPSCOUT | {"threads": 9, "_embedded": {"threads": [thread(2)]}}),
    ],
)
def test_a_ticket_that_lacks_messages_is_reported_and_its_replies_flagged(
    read, desk, payload, caplog
):
    [cut] = read(desk, files={"page.json": payload})
    assert {m.flag for m in cut.messages if m.role == "assistant"} == {"messages are missing"}
    assert "ticket(s) are incomplete" in caplog.text


def test_macros_tags_and_a_shops_actions_are_events(read):
    events = [
        {"id": 2, "type": "AgentMacroReference", "macro_title": "Refund"},
        {"id": 3, "type": "Change", "field_name": "tags", "value": ["vip", "refunded"]},
        comment(4, 5, type="Comment"),
    ]
    files = {"a.json": {"audits": [{"ticket_id": 1, "events": events}]}}
    assert read("zendesk", files=files).turns[0][:2] == [
        ("tool", "Macro applied: Refund"),
        ("tool", "Tags changed to vip, refunded"),
    ]
    refund = {"name": "shopifyFullRefundLastOrder", "title": "Refund last order"}
    actions = [refund | {"status": "success"}, refund | {"status": "error"}, {"name": "setStatus"}]
    [turns] = read("gorgias", files={"m.json": GORGIAS | {"actions": actions}}).turns
    assert turns == [("assistant", "Hi"), ("tool", "Refund last order")]


def test_freshdesks_first_version_wraps_the_ticket_and_each_note(read):
    usual = {"incoming": False, "private": False, "user_id": 7, "created_at": "2026-03-03T11:00Z"}
    notes = [
        {"id": 1, "body": "Third one.", "private": True},
        {"id": 2, "body": "Wrong ticket.", "deleted": True},
        {"id": 3, "body": "It ships today."},
    ]
    ticket = {"id": 41, "requester_id": 900, "status": 2, "created_at": "2026-03-03T10:00Z"}
    ticket |= {"description": "It is cracked.", "notes": [{"note": usual | n} for n in notes]}
    assert read("freshdesk", files={"a.json": {"helpdesk_ticket": ticket}}).turns == [
        [("user", "It is cracked."), ("note", "Third one."), ("assistant", "It ships today.")]
    ]


def test_chatwoots_older_webhook_names_its_conversation_by_display_id(read):
    hook = {"event": "message_created", "id": "1", "content": "Hi", "message_type": "incoming"}
    [said] = read("chatwoot", files={"a.json": hook | {"conversation": {"display_id": "41"}}})
    assert (said.source_id, said.messages[0].role) == ("41", "user")
