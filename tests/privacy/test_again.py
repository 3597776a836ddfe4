"""Redacting what is already stored."""

import json

from shopcorpus.privacy.stand_ins import StandIns
from shopcorpus.schemas.conversation import Call, Message, Span

NEW = StandIns(b"key").of
NAME, PHONE = NEW("name", "Ann Lee"), NEW("phone", "415-555-2671")


def marked(role, text, **kinds):
    spans = (Span(text.index(v), text.index(v) + len(v), kind) for kind, v in kinds.items())
    return Message(role, text, stand_ins=tuple(spans))


def test_what_was_missed_goes_and_stand_ins_stay(redactor):
    old = marked("user", f"my dob is 14/03/1987, I am {NAME}, on {PHONE}", name=NAME, phone=PHONE)
    call = Call("find", {"full_name": NAME, "phone": PHONE, "dob": "1987-03-14"})
    said, called = redactor.again([old, Message("assistant", "", f"{NAME} asks.", (call,))])
    born = NEW("birth_date", "14/03/1987")
    assert said == marked(
        "user",
        f"my dob is {born}, I am {NAME}, on {PHONE}",
        birth_date=born,
        name=NAME,
        phone=PHONE,
    )
    assert called.thought == f"{NAME} asks."
    assert called.calls[0].arguments == call.arguments | {"dob": NEW("birth_date", "1987-03-14")}


def test_a_second_redaction_changes_nothing_of_a_first(redactor, chat):
    stored = chat(
        "I'm Ann Lee, 12 Larch Close, Leeds LS6 2QT, ann@post.test. The gate code is 4471.",
        json.dumps({"first_name": "Ann", "zip": "LS6 2QT", "note": "gate code 4471"}),
    )
    assert len(stored[0].stand_ins) == 5
    assert tuple(redactor.again(stored)) == stored


def test_a_result_from_the_shops_records_is_left_alone(redactor):
    result = Message("tool", json.dumps({"name": NAME, "phone": PHONE}), observation="executed")
    reply = Message("assistant", f"I will call you on {PHONE}.")
    assert [m.content for m in redactor.again([result, reply])] == [result.content, reply.content]
