"""A bot's prompt, its tools, and what a turn has beside its words."""

import msgspec
import pytest

from shopcorpus.privacy import Redactor
from shopcorpus.schemas.config import PrivacyConfig
from shopcorpus.schemas.conversation import Answer, Call, Dialogue, Message, Person, Score

PROMPT = """You are Maya, the assistant of Fernhill Tea.  Be brief.

## Contact
Phone: +1 415 555 0177
Write to support@fernhill.test, or call us on +1 415 555 0132.
Returns go to 12 Mill Lane, Leeds LS1 4AB. Escalate complaints to tom.okafor@fernhill.test.
Ask the customer for their e-mail address, e.g. jane.doe@example.com.
If the customer is right (Oracle says Yes), go to the Promo Code step. Ask for the Street Number.
Sizes: XS 32 to 34, S 35 to 37, M 38 to 40. We ship to all 50 states.

Example:
Customer: Hi, I'm John Smith and my pot is late.
Agent: Sorry, John!
"""
EMAIL = {"type": "string", "description": "The customer's address (sam.lee@example.com)"}
NAME = {"type": "string", "description": "Full name, such as 'Sara Doe'", "examples": ["Ann Lee"]}


def tool(description="Find a customer.", **properties):
    parameters = {"type": "object", "properties": properties}
    function = {"name": "find", "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


def stored(redactor, prompt, *said, **more):
    turns = (Message(("user", "assistant")[n % 2], text) for n, text in enumerate(said))
    messages = (Message("system", prompt), *turns)
    return redactor.rows([Dialogue(id="1", source_id="1", messages=messages, **more)])[0]


@pytest.mark.parametrize(
    "question",
    [
        "Hi Maya, I wrote to support@fernhill.test and called +1 415 555 0132.",
        "My name is John Okonkwo, and my pot is late.",
        "Hallo, ich heiße Jürgen Weber und meine Kanne ist noch nicht da.",
    ],
)
def test_the_shops_own_prompt_and_tools_stay_as_they_are(redactor, question):
    reply = "Hi, I'm Maya. Please write to support@fernhill.test or call +1 415 555 0132."
    tools = (tool(email=EMAIL, name=NAME),)
    dialogue = stored(redactor, PROMPT, question, reply, tools=tools)
    assert (dialogue.messages[0], dialogue.tools) == (Message("system", PROMPT), tools)
    assert dialogue.messages[2].content == reply
    assert "Okonkwo" not in dialogue.messages[1].content


@pytest.mark.parametrize(
    "filled",
    [
        "Customer: Odile Varga, odile.varga@post.test, +1 212 555 0188",
        "You are talking to Odile Varga (odile.varga@post.test).",
        "<user_profile>\nName: Odile Varga\nPhone: +1 212 555 0188\n</user_profile>",
        '{"firstName": "Odile", "lastName": "Varga", "email": "odile.varga@post.test"}',
        "Odile Varga has two open orders. Her number is +1 212 555 0188.",
        "The user's name is Odile.",
        "Our records show the phone +1 212 555 0188.",
        "You are a support agent. Context: odile.varga@post.test",
        "## Support context\nName: Odile Varga\nContact: +1 212 555 0188",
        "{'first_name': 'Odile', 'phone': '+1 212 555 0188'}",
        "Kundin: Odile Varga, odile.varga@post.test",
    ],
)
def test_a_customer_who_is_filled_into_a_prompt_is_replaced(redactor, filled):
    dialogue = stored(redactor, f"{PROMPT}\n{filled}", "Where is my pot?", "It left today.")
    content = dialogue.messages[0].content
    assert content.startswith(PROMPT)
    assert not any(detail in content.lower() for detail in ("odile", "varga", "0188"))


def test_a_prompt_and_its_chat_have_the_same_stand_ins(redactor):
    prompt, reply, _ = stored(redactor, "Customer: Odile Varga", "odile here", "Hello.").messages
    assert reply.content == f"{prompt.content.split()[1].lower()} here" != "odile here"


def test_the_exports_own_fields_overrule_a_cue(redactor):
    people = (Person("user", "Odile Varga"),)
    dialogue = stored(redactor, "You are the shop assistant of Odile Varga.", "Hi", people=people)
    assert dialogue.messages[0].content.endswith(f"of {dialogue.people[0].name}.")


def test_a_customer_who_is_filled_into_a_schema_is_replaced(redactor):
    tools = (tool("List the orders of Odile Varga.", to={"enum": ["odile.varga@post.test"]}),)
    [new] = stored(redactor, "Be brief.", "Hi", tools=tools).tools
    assert "varga" not in str(new).lower()
    assert new["function"]["description"].startswith("List the orders of ")


def test_a_prompt_is_examined_once_however_many_dialogues_fill_it_in(workspace, monkeypatch):
    examined, real = [], Redactor.examined
    monkeypatch.setattr(Redactor, "examined", lambda *a: examined.append(a[1]) or real(*a))
    redactor = Redactor(b"key", PrivacyConfig(), workspace.warehouse.head())
    for day in range(20):
        stored(redactor, f"{PROMPT}\nToday is day {day}.", "Hi", tools=(tool(email=EMAIL),))
    assert len(examined) == len(set(examined)) > 20


def test_rejected_answers_thoughts_and_feedback_have_the_chats_stand_ins(redactor):
    said = "I am Odile Varga, odile.varga@post.test"
    worse = Answer("No, Odile Varga.", said, (Call("find", {"email": "odile.varga@post.test"}),))
    scores = (Score("comment", said), Score("stars", "4.5", True))
    reply = Message("assistant", "Yes, Odile Varga.", said, rejected=(worse,), scores=scores)
    row = Dialogue(id="1", source_id="1", messages=(Message("user", said), reply), scores=scores)
    [dialogue] = redactor.rows([row])
    question, reply = dialogue.messages
    assert b"varga" not in msgspec.json.encode(dialogue).lower()
    assert reply.rejected[0].content == reply.content.replace("Yes", "No")
    assert reply.thought == reply.rejected[0].thought == question.content
    assert reply.scores == dialogue.scores == (Score("comment", question.content), scores[1])
