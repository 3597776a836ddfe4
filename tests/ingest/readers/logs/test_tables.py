"""Tables with one message per row, linked by a dialogue id or by replies."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from shopcorpus.errors import InputError

HEADER = "session,role,text"


def table(*rows, name="log.csv"):
    return {name: "\n".join(rows) + "\n"}


def test_scattered_rows_are_gathered_and_put_in_order_of_time(read):
    first, second = dialogues = read("table")
    assert [role for role, _ in dialogues.turns[0]] == ["user", "assistant", "note", "assistant"]
    assert [message.automated for message in first.messages] == [None, "bot", None, None]
    assert (first.customer_id, first.rating, first.channel) == ("900", "5", "email")
    assert {person.name for person in first.people} == {"Ines Okafor", "Tom Berg"}
    assert first.messages[0].media[0].url == "https://example.com/shade.jpg"
    assert second.started_at.isoformat() == "2026-03-14T09:00:00+00:00"


def test_a_table_without_a_header_is_read_by_position(read, data):
    mapping = {"dialogue": "1", "customer": "2", "role": "3", "text": "5"}
    dialogues = read("table", data / "layouts/chat_zh.tsv", mapping=mapping, agent_roles=("1",))
    assert [len(turns) for turns in dialogues.turns] == [5, 2]
    assert dialogues.turns[1][0] == ("user", '"大号"的水壶有货吗')
    assert dialogues[1].customer_id == "U200"


def test_roles_that_are_codes_need_agent_role(read):
    files = table(HEADER, "1,0,Hi", "1,1.0,Hello")
    with pytest.raises(InputError, match=r"\(0, 1\). Add --agent-role"):
        read("table", files=files)
    assert read("table", files=files, agent_roles=("1",)).turns == [
        [("user", "Hi"), ("assistant", "Hello")]
    ]


def test_roles_that_may_be_names_are_not_printed(read):
    with pytest.raises(InputError, match="2 different values") as error:
        read("table", files=table(HEADER, "1,Ines,Hi", "1,Tom,Hello"))
    assert "ines" not in str(error.value).lower()


def test_an_agent_role_that_no_row_has_is_warned_of(read, caplog):
    read("table", files=table(HEADER, "1,A,Hi", "1,B,Hello"), agent_roles=("C",))
    assert "no row has the role C" in caplog.text


def test_bad_rows_are_rejected_with_their_lines(read):
    good = ["1,customer,Hi", "1,agent,Hello"] * 3
    dialogues = read("table", files=table(HEADER, *good, ",agent,Hi", "1,agent,", "1,wizard,Hi"))
    assert [reject.line for reject in dialogues.rejects] == [8, 9, 10]
    assert len(dialogues.turns[0]) == 6


def test_an_ambiguous_date_is_settled_by_its_column_or_the_option(read):
    rows = [f"{HEADER},time", "1,customer,Hi,03/04/2026 10:00"]
    with pytest.raises(InputError, match="--date-order"):
        read("table", files=table(*rows))
    assert read("table", files=table(*rows), date_order="mdy")[0].started_at.month == 3
    assert read("table", files=table(*rows, "2,agent,Hi,13/04/2026"))[0].started_at.month == 4


def test_clock_times_cost_no_message(read, caplog):
    dialogues = read("table", files=table(f"{HEADER},time", "1,user,A,23:59", "1,agent,B,00:01"))
    assert dialogues.turns == [[("user", "A"), ("assistant", "B")]]
    assert "holds no dates" in caplog.text


@pytest.mark.parametrize(
    ("later", "texts"),
    [
        (["1,user,ok", "1,agent,Done", "1,user,ok"], ["ok", "Done", "ok"]),
        (["1,agent,More?", "1,user,ok"], ["ok", "Done", "More?", "ok"]),
    ],
)
def test_a_second_file_either_repeats_a_dialogue_or_continues_it(read, later, texts):
    files = table(HEADER, "1,user,ok", "1,agent,Done") | table(HEADER, *later, name="more.csv")
    assert [text for _, text in read("table", files=files).turns[0]] == texts


@pytest.mark.parametrize(("dialogues", "mark"), [(4, None), (5, "canned")])
def test_a_long_reply_that_many_dialogues_share_is_canned(read, dialogues, mark):
    reply = "We are sorry for the wait. Our team is looking into it and will write within two days."
    rows = [f"{n},agent,{text}" for n in range(dialogues) for text in (f"Hi A{n}! {reply}", "Bye")]
    for dialogue in read("table", files=table(HEADER, *rows, rows[0])):
        assert [message.automated for message in dialogue.messages[:2]] == [mark, None]


def test_replies_follow_what_they_answer(read, caplog):
    first, second = dialogues = read("reply_chain")
    assert [role for role, _ in dialogues.turns[0]] == ["user", "assistant", "user"]
    assert (first.source_id, first.customer_id) == ("1", "900")
    assert (second.source_id, second.customer_id) == ("7", "901")
    assert "1 message(s) that others answer are not in the export" in caplog.text


def test_the_sample_reply_chain_is_two_dialogues(read, data):
    dialogues = read("reply_chain", data / "layouts/reply_chain.csv")
    assert [len(turns) for turns in dialogues.turns] == [3, 3]
    assert dialogues.turns[0][2] == ("user", "@LampShop it's 55120 & I paid by card")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.integers(0, 15), min_size=1, max_size=12))
def test_any_links_even_loops_put_each_message_with_its_parent(read, parents):
    rows = [f"{id},{parent},user,m{id}" for id, parent in enumerate(parents, 1)]
    dialogues = read("reply_chain", files=table("id,parent_id,role,text", *rows))
    home = {int(text[1:]): n for n, turns in enumerate(dialogues.turns) for _, text in turns}
    assert sum(map(len, dialogues.turns)) == len(home) == len(parents)
    assert all(home.get(parent, home[id]) == home[id] for id, parent in enumerate(parents, 1))
    assert len(dialogues) >= parents.count(0)


def test_roles_and_spaces_are_read_however_they_were_typed(read):
    rows = ["1,Customer:,a\xa0b", "1, ＡＧＥＮＴ ,c", "1,agent.,d"]
    assert read("table", files=table(HEADER, *rows)).turns == [
        [("user", "a b"), ("assistant", "c"), ("assistant", "d")]
    ]


def test_an_id_in_exponent_form_is_read_unless_it_was_rounded(read):
    dialogues = read(
        "table", files=table(HEADER, "120,user,a", "1.2E+02,agent,b", "1.2E+17,user,c")
    )
    assert dialogues.turns == [[("user", "a"), ("assistant", "b")]]
    assert "has rounded the id" in dialogues.rejects[0].reason


@pytest.mark.parametrize("one", ["1E+00", '"1,00E+00"', "1e0", "1.00", '"1,00"', "01", "'1"])
def test_a_role_code_is_the_same_in_any_number_format(read, one):
    files = table(HEADER, "1,0,Hi", f"1,{one},Hello")
    assert read("table", files=files, agent_roles=("1",)).turns == [
        [("user", "Hi"), ("assistant", "Hello")]
    ]


@pytest.mark.parametrize(("key", "role"), [("turns", "speaker"), ("messages", "role")])
def test_messages_in_a_list_share_the_fields_of_their_record(read, key, role):
    said = [{"id": 1, role: "customer", "text": "Hi"}, {"id": 2, role: "agent", "text": "Hello"}]
    records = [{"id": id_, "customer": {"id": 7}, "csat": 5, key: said} for id_ in "ab"]
    dialogues = read("table", files={"chats.json": records})
    assert dialogues.turns == [[("user", "Hi"), ("assistant", "Hello")]] * 2
    assert [(d.source_id, d.customer_id, d.rating) for d in dialogues] == [
        ("a", "7", "5"),
        ("b", "7", "5"),
    ]


def test_a_question_and_its_answer_are_a_dialogue(read):
    dialogues = read("pairs")
    assert dialogues.turns == [
        [("user", "do you ship to canada"), ("assistant", "Yes, we do.")],
        [("user", "can u gift wrap it"), ("assistant", "Not yet.")],
    ]
    assert [(r.line, r.reason) for r in dialogues.rejects] == [
        (4, "the row repeats line 3"),
        (5, "the answer is empty"),
    ]


def test_questions_and_answers_of_one_session_are_one_dialogue(read):
    rows = ("1,c,d,2026-03-14 10:05", "1,a,b,2026-03-14 10:00")
    dialogues = read("pairs", files=table("session,user_message,bot_response,time", *rows))
    assert [[text for _, text in turns] for turns in dialogues.turns] == [list("abcd")]


def test_a_warehouses_copy_of_intercom_keeps_its_notes_private(read):
    rows = ["1,user,a,comment", "1,admin,b,note", "1,admin,c,comment"]
    dialogues = read("table", files=table("conversation_id,author_type,body,part_type", *rows))
    assert dialogues.turns == [[("user", "a"), ("note", "b"), ("assistant", "c")]]


def test_drafts_and_deleted_messages_are_rejected_and_a_bots_are_marked(read):
    rows = ["1,user,a,0,0,0", "1,agent,b,1,0,0", "1,agent,c,0,1,0", "1,outbound-api,d,0,0,1"]
    [said] = dialogues = read("table", files=table(f"{HEADER},is_draft,is_deleted,is_bot", *rows))
    assert [(m.content, m.automated) for m in said.messages] == [("a", None), ("d", "bot")]
    assert [reject.line for reject in dialogues.rejects] == [3, 4]


@pytest.mark.parametrize("day", ["14/03/2026", "46095", "2026-03-14 00:00:00"])
def test_a_day_and_a_clock_in_two_columns_are_one_time(read, day):
    rows = [f"1,agent,b,{day},1:02 PM", f"1,user,a,{day},9:01 AM"]
    [said] = read("table", files=table(f"{HEADER},date,time", *rows))
    assert [(m.content, m.time.hour) for m in said.messages] == [("a", 9), ("b", 13)]


def test_an_object_is_never_taken_for_an_id_or_a_name(read):
    around = {"chat_id": 1, "customer": {"name": "Ines"}, "channel": {"id": 4, "name": "web"}}
    [said] = read("table", files={"a.json": [around | {"role": "user", "text": "Hi"}]})
    assert (said.customer_id, said.channel) == (None, None)


def test_anonymous_is_no_customers_id(read):
    [said] = read("pairs", files=table("user_id,user_message,bot_message", "anonymous,Hi,Hello"))
    assert (said.customer_id, [m.content for m in said.messages]) == (None, ["Hi", "Hello"])
