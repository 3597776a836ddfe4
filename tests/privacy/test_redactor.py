import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from stdnum import iban, luhn

from shopcorpus.ingest.stage import ingest
from shopcorpus.schemas.conversation import Call, Dialogue, Message
from shopcorpus.schemas.orders import Customer
from shopcorpus.schemas.row import Reject
from shopcorpus.validators.texts import personal_details


def answer(redactor, text, question="Hello."):
    messages = (Message("assistant", question), Message("user", text))
    return redactor.rows([Dialogue(id="1", source_id="1", messages=messages)])[0].messages[1]


@pytest.mark.parametrize(
    ("frame", "value", "kind"),
    [
        ("This is {}, hello", "Priyanka Raghunathan", "name"),
        ("write to {} please", "jo+x@post.co.uk", "email"),
        ("try {} tonight", "+33 6 12 34 56 78", "phone"),
        ("I moved to {}", "742 evergreen terrace apt 4b", "address"),
        ("my zip is {}", "94110", "postal_code"),
        ("send the parcel to Reno {}", "89501", "postal_code"),
        ("my account id is {}", "jsmith_84", "username"),
        ("New York, {}", "10108", "postal_code"),
        ("ship my order to Springfield {}, thanks", "62704-1234", "postal_code"),
        ("boston ma {} pls", "02118", "postal_code"),
        ("Reno, NV {}", "89501", "postal_code"),
        ("杭州市西湖区{}", "文三路 478 号华星时代广场", "address"),
        ("寄到{}", "锦绣花园A座1203室", "address"),
        ("paid with {}", "4111 1111 1111 1111", "card"),
        ("refund {} and thanks", "DE89 3704 0044 0532 0130 00", "iban"),
        ("it is {}", "123-45-6789", "national_id"),
        ("blocked from {}", "8.8.4.4", "ip"),
        ("my login is {}", "coolcat_99", "username"),
        ("Thanks {}, done", "Miles", "name"),
        ("ask for Mr {} at the desk", "Price", "name"),
        ("我的微信是{}，加我", "wxid_k8d2m1", "username"),
        ("收货人改成{}，谢谢", "李建国", "name"),
        ("电话{}谢谢", "13912345678", "phone"),
        ("成都市武侯区{}", "人民南路18号2单元301室", "address"),
        ("身份证{}", "110101199003077758", "national_id"),
    ],
)
def test_a_detail_and_nothing_else_is_replaced(redactor, frame, value, kind):
    message = answer(redactor, frame.format(value))
    (span,) = message.stand_ins
    new = message.content[span.start : span.end]
    assert (span.kind, message.content) == (kind, frame.format(new))
    assert new != value
    assert leftover_details(message) == []
    if kind == "card":
        assert luhn.is_valid(new.replace(" ", ""))
    if kind == "iban":
        assert iban.is_valid(new, check_country=False)


@pytest.mark.parametrize(
    "text",
    [
        "Order 4419283746: Calvin Klein jeans, SKU AB-12345, $120.50 on 2024-03-05",
        "use gift_card_7711863 or paypal_2417743, and tell help@shop.com",
        "not valid JSON: expecting value",
        "name: valid JSON",
        "Jira Create Issue",
        "Salesforce Update Case",
        "I walked to Boston 12000 times, or 30093 in all, and went back to Order 30094",
        "Account ID 30093, order 30094",
        "Name,Price,Reason,Size",
        "the column Price is empty, and no Reason was given",
        "订单号313021098954，白色的马上发货吗",
    ],
)
def test_what_is_not_personal_stays(redactor, text):
    assert answer(redactor, text, "What is your user id?").content == text


def test_the_question_decides_what_a_bare_number_is(redactor):
    assert answer(redactor, "5325396741", "Your order id?").stand_ins == ()
    assert answer(redactor, "5325396741", "Your phone?").stand_ins[0].kind == "phone"
    assert answer(redactor, "5325396741", "The best number?").stand_ins[0].kind == "phone"
    assert answer(redactor, "5325396741", "Your order number?").stand_ins == ()


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("9 wellesley terrace, newcastle ne4 5nl", ["address", "postal_code"]),
        ("88 Florida Road, Durban, 4001", ["address", "postal_code"]),
        ("88 Florida Road, Durban, 2 of them", ["address"]),
    ],
)
def test_a_street_vouches_for_the_postal_code_after_it(redactor, text, kinds):
    assert [span.kind for span in answer(redactor, text).stand_ins] == kinds


def test_the_labels_of_a_form_are_not_part_of_the_name(redactor):
    content = answer(redactor, "Ann Lee\nReason: too small\nPrice: $5", "Your name?").content
    assert re.fullmatch(r"(?!Ann)\w+ (?!Lee)\w+\nReason: too small\nPrice: \$5", content)


def test_a_name_found_in_one_dialogue_does_not_reach_the_same_words_in_another(redactor):
    assert answer(redactor, "is the quorvane kettle in stock", "Hello Mr Quorvane.").stand_ins
    assert answer(redactor, "is the quorvane kettle in stock").stand_ins == ()


def test_a_name_agrees_word_by_word_in_any_case(redactor):
    content = answer(redactor, "I am Grace Hill. Ms Hill. not HILL or grace").content
    assert re.fullmatch(r"(?i)I am (\w+) (\w+)\. Ms \2\. not \2 or \1", content)
    assert "hill" not in content.lower()


def test_a_short_code_gets_one_stand_in_in_words_and_in_a_call(redactor):
    call = Message("assistant", "", calls=(Call("pay", {"check": "512"}),))
    messages = (Message("user", "The CVV on my card is 512"), call)
    said, called = redactor.rows([Dialogue(id="1", source_id="1", messages=messages)])[0].messages
    assert said.content[-3:] == called.calls[0].arguments["check"] != "512"


def test_json_stays_valid(redactor):
    old = {"item": "Water Bottle", "zip": 98157, "note": 'ask "Zoë Kravitz"\nnow'}
    new = json.loads(answer(redactor, json.dumps(old)).content)
    assert new["item"] == old["item"]
    assert new["zip"] != old["zip"]
    assert re.fullmatch(r'ask "(?!Zo)\w+ (?!Krav)\w+"\nnow', new["note"])


def test_distinct_ids_stay_distinct_and_opaque_ones_stay(redactor):
    ids = [form.format(n) for n in range(3000) for form in ("ann_lee_{}", "ann@shop{}.com")]
    assert len(set(map(redactor.customer_id, ids)) - set(ids)) == len(ids)
    assert redactor.customer_id("customer-17") == "customer-17"


def leftover_details(message):
    return sorted(fault.split()[-1] for fault in personal_details([message], ()))


def test_the_gate_sees_details_outside_stand_ins():
    message = Message("user", "ann@post.com paid order 4419283746. Card 4111111111111111")
    assert leftover_details(message) == ["card", "email"]


@given(st.text(max_size=60), st.from_regex(r"[a-z]{5,9}@[a-z]{5,9}\.com", fullmatch=True))
def test_a_planted_address_survives_in_no_reject(redactor, noise, email):
    reject = Reject.of("ingest", f"bad value {email}", "a.csv", 1, f"{noise} {email} {noise}")
    assert email not in repr(redactor.rows([reject]))


def test_recorded_lookups_find_the_stored_customers(workspace, data):
    folder = data / "tau2_retail"
    ingest(workspace, "orders", [folder / "db.json"])
    ingest(workspace, "logs", [folder / "runs.json"])
    stored = workspace.warehouse.head()
    customers = {c.source_id: c for c in stored.rows(Customer)}
    checked = 0
    for dialogue in stored.rows(Dialogue):
        results = {m.call_id: m.content for m in dialogue.messages}
        for call in (call for m in dialogue.messages for call in m.calls):
            if call.name.startswith("find_user") and not results[call.id].startswith("Error"):
                found = customers[results[call.id]]
                first, last = found.name.lower().split()
                expected = {found.email, first, last, found.address.postal_code}
                assert {value.lower() for value in call.arguments.values()} <= expected
                checked += 1
    assert checked > 100


def test_a_long_answer_keeps_the_products_in_it(redactor):
    text = "Sure, but first I would like to send back both of these things, please:\n- Air Purifier"
    assert answer(redactor, text, "Your name, please?").content == text


def test_short_and_numbered_keys_stay_and_say_what_they_hold(redactor):
    private = {"addr1": "9 Elm", "homeTel": "4155550000", "phone2": "4155550001"}
    fields = json.loads(answer(redactor, json.dumps(private | {"hotel": "4155550002"})).content)
    assert [key for key in private if fields[key] == private[key]] == []
    assert fields["hotel"] == "4155550002"


@pytest.mark.parametrize(
    ("before", "left"),
    [("Can I use a coupon? ", ["card"]), ("I placed an order. ", ["card"]), ("Order no. ", [])],
)
def test_a_label_in_the_sentence_before_does_not_shield_a_card(before, left):
    assert leftover_details(Message("user", f"{before}5425233430109903")) == left
