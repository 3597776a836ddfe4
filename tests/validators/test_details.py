import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shopcorpus.schemas.conversation import Call, Message, Span
from shopcorpus.validators.texts import personal_details


def chat(*turns, redacted):
    """It ends with the customer. What is in braces is a detail, or else its stand-in."""
    messages = []
    for at, turn in enumerate(turns):
        marks = enumerate(re.finditer("{.*?}", turn))
        spans = tuple(Span(m.start() - 2 * n, m.end() - 2 * n - 2, "secret") for n, m in marks)
        role = "user" if (len(turns) - at) % 2 else "assistant"
        messages.append(Message(role, re.sub("[{}]", "", turn), stand_ins=spans * redacted))
    return messages


def kinds(messages, keep=(), **options):
    return {fault.split()[-1] for fault in personal_details(messages, keep, **options)}


@pytest.mark.parametrize(
    ("kind", "turns"),
    [
        ("email", ["see https://shop.test/u?e={bo77%40posteo.net}"]),
        ("email", ["see https://shop.test/u/{Ym83N0Bwb3N0ZW8ubmV0}"]),
        ("email", ["{marlies punkt odenthal at web punkt de}"]),
        ("email", ["メールは{ｋａｎａ＠ｄｏｃｏｍｏ．ｎｅ．ｊｐ}です"]),
        ("card", ["{45 39 14 88 03 43 64 67}"]),
        ("card", ["{4539 1488 0343 6467} {08/27} {319}"]),
        ("card", ["the order id {4539 1488 0343 6467}"]),
        ("card", ["mi tarjeta es {4152 3137 0921 6648}"]),
        ("iban", ["auf {de89.3704.0044.0532.0130.00} bitte"]),
        ("iban", ["mistyped, {DE19 3704 0044 0532 0130 00}"]),
        ("national_id", ["soy yo, {12345678Z}"]),
        ("national_id", ["segue {529.982.247-25}"]),
        ("national_id", ["是{110105 19491231 002X}"]),
        ("national_id", ["Could I have your passport number?", "{K4471920}"]),
        ("phone", ["Your name or order id?", "{+44 7911 204518}"]),
        ("card", ["The order is placed. Anything else?", "yes {5425233430109903}"]),
        ("phone", ["ou {06 48 21 90 37}"]),
        ("phone", ["到了打{一三九一七二零四四五八}"]),
        ("ip", ["from {185.213.155.74}"]),
        ("secret", ["the password for my account is {Dahlia!2019}"]),
        ("secret", ['my password is "{biscuit}"']),
        ("secret", ["mein Passwort ist {Maus&Katze}"]),
        ("secret", ["https://shop.test/reset/{3fe0c9d1-77ab}"]),
        ("secret", ["Do you have your PIN?", "{660315}"]),
        ("secret", ["パスワードは{momo78}"]),
        ("birth_date", ["dob {March 8 1995}"]),
        ("birth_date", ["Votre date de naissance ?", "{14/07/1986}"]),
        ("birth_date", ["{1951年9月9日}生まれです"]),
        ("birth_date", ["Name, order number and birthday?", "#10442, it is {8 May 1991} for me"]),
        ("bank_account", ["Which bank account should it go to?", "account number {83110492}"]),
        ("bank_account", ["口座は{８８４２０１５}"]),
        ("postal_code", ["Qual o CEP?", "{01310-100}"]),
        ("name", ["hola, me llamo {Amparo}"]),
        ("name", ["May I have your full name?", "{Odile Varga}"]),
    ],
)
def test_a_detail_is_found_unless_it_is_a_stand_in(kind, turns):
    assert kinds(chat(*turns, redacted=False)) == {kind}
    assert kinds(chat(*turns, redacted=True)) == set()


@pytest.mark.parametrize(
    "turns",
    [
        ["order 4539148803436467 and tracking 9400 1112 0255 5842 7613 08"],
        ["What is the order id?", "4539148803436467"],
        ["Your phone or order number, please?", "3348917502"],
        ["My account number is 88213904"],
        ["My password is wrong, and the password must be 8-20 characters"],
        ["I tried the password 100 times since 12/03/2024"],
        ["I have reset your password. Anything else?", "yes, #10442"],
        ['Click "Forgot password" and then "Send"'],
        ["Is the enamel pin 12.50 or the pin $120?"],
        ['"Portable Charger": "6942297802", "Phone Case": "2747247837"'],
        ["It is for her birthday on 3 March 2026"],
        ["Date of birth?", "{1 May 1980}. It came on 2.3.2025"],
        ["{1989-09-14}生まれ。2025-03-05に発ちます。"],
        ["May I have your full name?", "One Moment"],
        ["firmware 12.4.1.20 on 192.168.0.1, logo@2x.png, sizes 38 40 42 44 46"],
        ["write to ana0123456789@example.net or ring 212-555-0147"],
        ["Bestellnummer 0176 4410 2231, 订单号13917204458"],
    ],
)
def test_references_amounts_and_other_dates_are_no_details(turns):
    assert kinds(chat(*turns, redacted=True)) == set()


def test_a_stand_in_may_be_respelled_in_a_call_but_another_value_is_found():
    spans = Span(0, 12, "birth_date"), Span(14, 28, "phone")
    said = Message("user", "3 March 1985, 06 48 21 90 37", stand_ins=spans)

    def calling(**arguments):
        return kinds([said, Message("assistant", "", calls=(Call("verify", arguments),))])

    assert calling(date_of_birth="1985-03-03", phone="+33648219037") == set()
    assert calling(date_of_birth="1961-03-03") == {"birth_date"}
    assert calling(customer={"new_password": "luna2019"}) == {"secret"}


def test_what_the_shop_shows_excuses_that_value_and_not_a_part_of_it():
    shop = Message("system", "The locker's PIN is 447190.")
    assert kinds([shop, Message("user", "PIN 447 190?")]) == set()
    assert kinds([shop, Message("user", "PIN 4471")]) == {"secret"}


def test_a_simulated_customer_may_give_a_name_but_no_card():
    messages = chat("My name is Odile. 4539148803436467", redacted=False)
    assert kinds(messages, simulated=True) == {"card"}


@given(st.text() | st.text("0123456789 .-+()@%&#;\\uDEpin:年月〇一"))
def test_any_text_can_be_searched_and_a_card_after_it_is_found(text):
    assert "card" in kinds(chat("PIN?", f"{text} ok. And 4539 1488 0343 6467", redacted=False))
