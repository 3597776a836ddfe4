"""What the redactor makes of attachments, an export's own fields and the stored shop."""

import json

import pytest

from shopcorpus.privacy import Redactor
from shopcorpus.privacy.stand_ins import language_of_stand_in
from shopcorpus.schemas.catalog import Product
from shopcorpus.schemas.config import PrivacyConfig
from shopcorpus.schemas.conversation import Call, Dialogue, Media, Message, Person
from shopcorpus.schemas.orders import Address, Customer, Order


@pytest.fixture
def redact(workspace):
    return lambda row: Redactor(b"key", PrivacyConfig(), workspace.warehouse.head()).rows([row])[0]


def chat(*messages, **fields):
    return Dialogue(id="1", source_id="1", messages=messages, **fields)


def test_an_attachment_is_named_after_the_stand_in(redact):
    url = "https://files.shop.com/81/Ingrid%20Halvorsen.pdf?to=ih%40post.no"
    media = (Media(url, "Ingrid_Halvorsen-receipt.pdf"), Media("https://x.com/a%2Fb.png", "b.png"))
    (message,) = redact(chat(Message("user", "I am Ingrid Halvorsen", media=media))).messages
    first, last = message.content.split()[2:]
    assert message.media[0].name == f"{first}_{last}-receipt.pdf"
    assert message.media[0].url.startswith(f"https://files.shop.com/81/{first}%20{last}.pdf?")
    assert not any(detail in repr(message) for detail in ("Ingrid", "Halvorsen", "post.no"))
    assert message.media[1] == media[1]


def test_people_give_away_details_that_the_text_alone_does_not(redact):
    message = Message("user", "the quorvane kettle is order 6135550182, from bluefalcon")
    person = Person("user", name="Quorvane Iyer", phone="613-555-0182", username="bluefalcon")
    assert redact(chat(message)).messages == (message,)
    row = redact(chat(message, people=(person,)))
    (new,) = row.people
    name, phone = new.name.split()[0].lower(), new.phone.replace("-", "")
    expected = f"the {name} kettle is order {phone}, from {new.username}"
    assert row.messages[0].content == expected
    assert not any(detail in repr(row).lower() for detail in ("quorvane", "iyer", "0182", "falcon"))


def test_a_product_named_like_a_person_stays_once_it_is_in_the_catalog(workspace, redact):
    message = Message("user", "Clara Whitfield was late. Ask Nora Lindgren.")
    assert len(redact(chat(message)).messages[0].stand_ins) == 2
    with workspace.warehouse.transaction() as transaction:
        transaction.put(Product(id="p", source_id="p", title="Clara Whitfield Vase", variants=()))
    content = redact(chat(message)).messages[0].content
    assert content.startswith("Clara Whitfield was late. Ask ")
    assert "Lindgren" not in content


def test_an_address_change_agrees_with_the_stored_address(redact):
    old = Address(line1="445 Maple Drive", line2="Suite 394", city="Dover", postal_code="19901")
    order = Order(id="o", source_id="o", status="pending", lines=(), currency="USD", address=old)
    new = redact(order).address
    assert {new.line1, new.line2, new.postal_code}.isdisjoint({old.line1, old.line2, "19901"})

    def arguments(address):
        return {"address1": address.line1, "address2": address.line2, "zip": address.postal_code}

    said, called, result = redact(
        chat(
            Message("user", "Please send it to 445 Maple Drive, Suite 394, Dover, DE 19901."),
            Message("assistant", "", calls=(Call("change_address", arguments(old)),)),
            Message("tool", json.dumps({"address": arguments(old)})),
        )
    ).messages
    expected = f"Please send it to {new.line1}, {new.line2}, Dover, DE {new.postal_code}."
    assert said.content == expected
    assert called.calls[0].arguments == json.loads(result.content)["address"] == arguments(new)


def test_a_chat_in_any_language_agrees_with_its_customers_record(workspace, redact):
    real = Customer(id="c", source_id="7", name="Annegret Pfeiffer", address=Address(country="DE"))
    stored = redact(real)
    assert language_of_stand_in(stored.name) == "de"
    with workspace.warehouse.transaction() as transaction:
        transaction.put(stored)
    said = redact(chat(Message("user", "Hello, my name is Annegret Pfeiffer. Where is my order?")))
    assert stored.name in said.messages[0].content
