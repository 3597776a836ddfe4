"""Each kind of detail goes, in each language, and what only looks like one stays."""

import base64
import json
import re
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stdnum import iban

from shopcorpus.ingest.stage import ingest
from shopcorpus.privacy.stand_ins import StandIns, language_of_stand_in
from shopcorpus.schemas.conversation import Dialogue

CASES = Path(__file__).with_name("cases")
LANGUAGES = list(map(json.loads, (CASES / "languages.jsonl").read_text("utf-8").splitlines()))


def ingested(workspace, name):
    ingest(workspace, "logs", [CASES / name])
    return {d.source_id: d for d in workspace.warehouse.head().rows(Dialogue)}


def text_of(messages):
    return "\n".join(message.content for message in messages)


def unreplaced(messages):
    """The words outside stand-ins."""
    texts = []
    for message in messages:
        text = message.content
        for span in reversed(message.stand_ins):
            text = f"{text[: span.start]} {text[span.end :]}"
        texts.append(text)
    return re.findall(r"\w+", " ".join(texts))


@pytest.mark.parametrize("case", LANGUAGES, ids=lambda case: case["id"])
def test_in_each_language_the_details_go_and_no_other_word_does(chat, case):
    said = [message["content"] for message in case["messages"]]
    ordinary = re.sub("|".join(map(re.escape, case["secrets"])), " ", " ".join(said), flags=re.I)
    stored = chat(*said)
    assert [s for s in case["secrets"] if s.lower() in text_of(stored).lower()] == []
    assert unreplaced(stored) == re.findall(r"\w+", ordinary)


def test_passwords_accounts_tokens_birth_dates_and_gift_codes_go(workspace):
    text = " ".join(
        text_of(d.messages) for d in ingested(workspace, "english_misses.jsonl").values()
    )
    gone = "hunter gatherer22 correct horse battery staple 021000021 483920175521 9f8a7b6c5d4e3f2a"
    gone += " odile varga 14/03/1987 7GHK 29PL QW81 ZX44"
    assert [word for word in gone.split() if word in text] == []
    for kept in ("login fails, pw ", " and it fails", "https://shop.test/reset?token=", "&email="):
        assert kept in text


def test_an_address_has_one_stand_in_however_a_link_encodes_it(workspace):
    said = {id_: d.messages[0].content for id_, d in ingested(workspace, "redaction.jsonl").items()}
    assert said["url1"] == said["url2"]
    assert re.fullmatch(
        r"The link https://kiln.example/track\?email=\S+@\S+&id=4 is broken", said["url1"]
    )
    assert said["url4"] == "The link https://kiln.example/track?id=4 is broken"
    assert not re.search("kole|bo77|mailhub|3704|WEST", " ".join(said.values()))


@pytest.mark.parametrize("name", ["brands.jsonl", "tool_name_field.jsonl"])
def test_brands_products_and_reference_numbers_stay(workspace, name):
    [dialogue] = ingested(workspace, name).values()
    assert [m.content for m in dialogue.messages if m.stand_ins] == []


@pytest.mark.parametrize(
    "written",
    [
        "ann.kole%40mailhub.org",
        "ann.kole%2540mailhub.org",
        "ann.kole&#64;mailhub.org",
        "ann.kole\\u0040mailhub.org",
        "ann.kole＠mailhub.org",
        "ann.kole[at]mailhub[dot]org",
        "ann.kole (at) mailhub.org",
        "ann dot kole at mailhub dot org",
    ],
)
def test_an_encoded_address_gets_the_plain_ones_stand_in(chat, written):
    assert chat(f"my email is {written}") == chat("my email is ann.kole@mailhub.org")


@pytest.mark.parametrize(
    ("link", "secret"),
    [
        ("https://shop.test/account/reset/{}", "Zx81kQp07LmN"),
        ("shop.test/l?t={}&lang=de", "a81f20c9"),
        ("https://shop.test/cb#access_token={}", "eyJhbGciOi.eyJzdWIiOjF9.c2ln"),
        ("https://news.shop.test/u?e={}", base64.b64encode(b"ann.kole@mailhub.org").decode()),
        ("https://ann:{}@shop.test/account", "marmalade"),
        ("https://shop.test/track?order=10482&zip={}", "97205"),
    ],
)
def test_what_a_link_gives_away_goes(chat, link, secret):
    [message] = chat(f"this does not open {link.format(secret)} at all")
    assert secret not in message.content
    assert "shop.test/" in message.content


@pytest.mark.parametrize(
    "link",
    [
        "https://shop.test/products/mary-jane-flats-2?variant=4471920384&utm_source=mail2024spring",
        "https://carrier.test/track?tracknum=1Z999AA10123456784",
        "https://shop.test/account/password-reset",
    ],
)
def test_an_ordinary_link_stays(chat, link):
    assert chat(f"I saw it on {link} today")[0].stand_ins == ()


@settings(max_examples=40, derandomize=True)
@given(
    account=st.sampled_from(
        ["DE89370400440532013000", "GB82WEST12345698765432", "NO9386011117947"]
    ),
    size=st.integers(2, 6),
    gap=st.sampled_from(["", " ", "-", ".", "  ", "\n", " - "]),
    case=st.sampled_from([str.upper, str.lower]),
)
def test_an_iban_goes_in_any_spacing_and_stays_valid(redactor, account, size, gap, case):
    written = case(gap.join(account[at : at + size] for at in range(0, len(account), size)))
    assert redactor.examined(f"use {written} then", "en").finds == ((4, 4 + len(written), "iban"),)
    new = re.sub(r"\W", "", StandIns(b"key").of("iban", written)).upper()
    assert new == StandIns(b"key").of("iban", account) != account
    assert iban.is_valid(new, check_country=False)


@settings(max_examples=100, derandomize=True)
@given(st.dates(date(1930, 1, 1), date(2020, 1, 1)))
def test_a_birth_date_becomes_one_other_real_date_in_every_layout(born):
    of = StandIns(b"key").of
    new = date.fromisoformat(of("birth_date", born.isoformat()))
    assert new.year != born.year
    for layout in ("%d/%m/%Y", "%m.%d.%Y", "%Y%m%d", "%d %B %Y", "%Y年%m月%d日"):
        assert of("birth_date", born.strftime(layout)) == new.strftime(layout)


@pytest.mark.parametrize(
    ("kind", "value", "gone"),
    [
        ("phone", "four one five, double five five, oh one seven two", "four|five|seven|double"),
        ("phone", "一三九五五五〇一八二七", "五五五|5550"),
        ("birth_date", "the fourteenth of March nineteen eighty-seven", "fourteenth|eighty"),
        ("address", "文三路478号华星时代广场", "文三|478|华星|时代"),
        ("address", "三軒茶屋二丁目14-7 コーポひまわり203", "三軒|茶屋|ひまわり|203"),
    ],
)
def test_nothing_of_a_detail_in_words_is_left_in_its_stand_in(kind, value, gone):
    assert not re.search(gone, StandIns(b"key").of(kind, value))


def test_an_address_goes_when_it_comes_a_line_at_a_time(chat):
    stored = chat(
        "",
        "Where shall I send it?",
        "27 Quarrendon Road",
        "",
        "flat 12",
        "",
        "Leeds",
        "",
        "LS6 2QT",
    )
    assert not re.search("27 |Quarrendon|flat 12|LS6|2QT", text_of(stored))
    assert stored[3].content == "Leeds"


@pytest.mark.parametrize(
    ("language", "frame", "name"),
    [
        (
            "de",
            "Guten Tag, mein Name ist {} und ich warte noch auf das Paket.",
            "Annegret Pfeiffer",
        ),
        ("es", "Hola, me llamo {} y todavía espero mi paquete.", "Lucía Quintanilla"),
        ("fr", "Bonjour, je m'appelle {} et j'attends toujours mon colis.", "Thibault Lemercier"),
        ("pt", "Olá, meu nome é {} e ainda estou esperando a encomenda.", "Wanderley Nogueira"),
        ("ja", "こんにちは、{}と申します。荷物が届きません。", "五十嵐太郎"),
        ("en", "Hello, my name is {} and my parcel has not come.", "Annegret Pfeiffer"),
    ],
)
def test_a_stand_in_suits_the_language(chat, language, frame, name):
    [message] = chat(frame.format(name))
    [span] = message.stand_ins
    new = message.content[span.start : span.end]
    assert message.content == frame.format(new)
    assert language_of_stand_in(new) == language
    assert new != name


def test_a_japanese_surname_agrees_with_the_full_name(chat):
    first, second = chat("五十嵐太郎と申します。", "五十嵐様、ありがとうございます。")
    assert first.content.startswith(second.content.partition("様")[0])
    assert "五十嵐" not in first.content + second.content


@pytest.mark.parametrize(
    "text", ["#1001", "Cancel 5005", "Where is 10482?", "Is <file_sep> a tag?"]
)
def test_an_order_number_or_an_identifier_with_no_label_stays(chat, text):
    assert chat(text)[0].stand_ins == ()


@pytest.mark.parametrize(
    "text",
    [
        "你好，我的订单号是6104827395510384，想换个地址。",
        "El número de serie es 31775P4002861, por si hace falta.",
        "J'ai tapé le numéro du colis, 64027183, au cas où.",
        "I can pass that on for waybill 58820394471.",
        "My Account ID: QPZM4XTKRB",
    ],
)
def test_a_number_that_is_labelled_as_the_shops_stays(chat, text):
    assert chat(text)[0].stand_ins == ()


@pytest.mark.parametrize(
    "text", ["About my order, 415-555-2671 is my phone", "order 1001, pin 4471"]
)
def test_a_label_shields_only_its_own_number(chat, text):
    assert len(chat(text)[0].stand_ins) == 1


def test_a_bots_list_of_prices_specifications_and_ids_stays(chat):
    reply = (
        "Here are the options for order #W4410293:\n- 5520817364 — $412.50 — 4K, 24MP\n"
        "- Price: $226.11\n- Laptop (15-inch, i7/8GB/1TB SSD), Air Purifier, E-Reader\n"
        "I have no ETA yet, but will ping you. It goes back to Mastercard ****2478."
    )
    assert chat("What can I swap it for?", reply)[1].stand_ins == ()


def test_an_id_that_a_key_calls_an_items_stays_wherever_it_stands(chat):
    result = json.dumps({"variants": {"4155550172": {"item_id": "4155550172"}}})
    stored = chat("Call it what you like (4155550172), I want that one", result)
    assert [message.stand_ins for message in stored] == [(), ()]


def test_a_short_number_under_a_bare_id_stays(chat):
    stored = chat("Where is order 5521?", '{"id": "5521"}')
    assert [message.stand_ins for message in stored] == [(), ()]


def test_a_postal_code_in_brackets_after_its_town_goes(chat):
    [stored] = chat("I can confirm that I am in Denver (80219), about the kettle (item 55120)")
    assert [span.kind for span in stored.stand_ins] == ["postal_code"]


def test_a_phone_goes_even_if_it_keys_a_record(chat):
    result = json.dumps({"4155550172": {"phone": "4155550172", "item_id": "7730019284"}})
    assert "4155550172" not in chat("Hello", result)[1].content


def test_a_bots_summary_loses_its_details_and_nothing_else(chat):
    details = ("Marisa Okonedo", "41 Tallow Lane", "206-555-0117", "5820")
    form = (
        "### Booking\n\n- **Guest:** {}\n- **Deliver To:** {}\n"
        "- **Mobile:** {}\n- **Gate Code:** {}\n"
        "- **Goods:** Standing Mirror (Walnut, 60-inch), Shoe Rack, 2TB Drive\n"
        "- **Balance:** $1,204.10, on the Visa ending 7731"
    )
    stored = chat("Read it back, please", form.format(*details))[1]
    assert not any(detail in stored.content for detail in details)
    assert re.fullmatch(re.escape(form).replace(r"\{\}", ".+"), stored.content)


def test_values_in_json_go_by_their_keys(chat):
    private = {"dob": "1987-03-14", "door_code": 4471, "iban": "DE00 1234", "lockboxCode": "88213"}
    public = {"delivered": "2026-03-14", "order_id": "88214", "code": "SPRING20", "quantity": 4472}
    fields = json.loads(chat(json.dumps(private | public))[0].content)
    assert {
        key: value for key, value in fields.items() if value == (private | public)[key]
    } == public
