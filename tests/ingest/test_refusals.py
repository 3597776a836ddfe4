"""Layouts with no reader of their own are read right, or refused with a hint that works."""

import json
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from shopcorpus.cli import cli
from shopcorpus.errors import InputError
from shopcorpus.schemas.catalog import Product
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.orders import Order

CASES = Path(__file__).with_name("cases")
TABLE = ("--format", "table")
ASKED, ANSWERED = (
    "My teapot arrived with a cracked lid.",
    "Sorry about that. A new lid goes out today.",
)
TURNS = [[("user", ASKED), ("assistant", ANSWERED)]]


class Ingest:
    """The command, on a case by its name or on `text`."""

    def __init__(self, workspace, folder):
        self.workspace, self.folder = workspace, folder

    def __call__(self, kind, name, *options, text=None):
        path = self.folder / name if text else CASES / name
        if text:
            path.write_text(text if isinstance(text, str) else json.dumps(text), encoding="utf-8")
        command = ["-C", str(self.workspace.root), "ingest", kind, str(path), *options]
        return CliRunner().invoke(cli, command, catch_exceptions=False).stdout

    def hints(self, cause, *arguments, **text):
        before = self.workspace.warehouse.head()
        with pytest.raises(InputError, match=cause) as refusal:
            self(*arguments, **text)
        assert self.workspace.warehouse.head() == before
        return [shlex.split(h) for h in str(refusal.value).split("\n") if h.startswith("  --")]

    def as_hinted(self, cause, *arguments, **text):
        [hint] = self.hints(cause, *arguments, **text)
        self(*arguments, *hint, **text)

    def rows(self, record):
        return sorted(self.workspace.warehouse.head().rows(record), key=lambda row: row.line)

    def turns(self):
        return [[(m.role, m.content) for m in row.messages] for row in self.rows(Dialogue)]

    def offers(self):
        products = self.rows(Product)
        return [(p.published, v.price_minor, v.currency) for p in products for v in p.variants]


@pytest.fixture
def ingest(workspace, tmp_path):
    return Ingest(workspace, tmp_path)


def chats(count, *turns):
    messages = [{"role": role, "content": content} for role, content in turns]
    return [{"id": f"{turns[0][1]}{n}", "messages": messages} for n in range(count)]


def test_every_ingest_shows_its_columns_and_one_redacted_record(ingest):
    text = "question,answer,mood\nWrite to ann.lee@mailbox.org,We will.,calm\n"
    shown = ingest("logs", "a.csv", "--preview", text=text)
    assert not ingest.turns()
    for said in (shown, ingest("logs", "a.csv", text=text)):
        assert "Mapping: question=question, answer=answer\nUnused: mood\n" in said
        assert ("Write to" in said, "ann.lee" in said) == (True, False)
    [seen] = json.loads(ingest("logs", "a.csv", "--json", text=text))["understood"]
    assert seen["files"][0]["unused"] == ["mood"]
    assert seen["records"][0]["messages"][0]["content"] == ingest.turns()[0][0][1]


@pytest.mark.parametrize("name", ["user_is_staff.csv", "helpscout.json"])
def test_a_user_beside_a_customer_is_asked_about(ingest, name):
    assert ingest.hints("staff `user`", "logs", name, *TABLE, "--preview")
    ingest.as_hinted("staff `user`", "logs", name, *TABLE)
    assert ingest.turns() == TURNS


def test_a_list_of_sentences_is_joined(ingest):
    ingest.as_hinted("role, text", "logs", "sentence_lists.json")
    assert ingest.turns()[0][0] == ("user", "My teapot is cracked. Can I get another?")


def test_only_an_instructions_input_joins_its_question(ingest):
    ingest("logs", "pairs_context.csv")
    ingest("logs", "a.csv", text="instruction,input,output\n\n\nTrack this,The red one,Done.\n")
    asked = [turns[0][1] for turns in ingest.turns()]
    assert (asked[0], asked[2]) == ("Do you sell spare lids?", "Track this\n\nThe red one")


@pytest.mark.parametrize(
    ("kind", "name", "options", "cause"),
    [
        ("logs", "zendesk_assignee.json", TABLE, "which column holds role"),
        ("logs", "langfuse_trace.json", TABLE, "which column holds"),
        ("logs", "langfuse_trace.json", ("--format", "pairs"), "3 of 4 messages are JSON"),
        ("logs", "traj.json", TABLE, "which column holds dialogue"),
        ("logs", "traj.json", (*TABLE, "--map", "dialogue=task_id"), "tool calls"),
        ("catalog", "squarespace.csv", TABLE, "options"),
        ("catalog", "etsy_listings.csv", TABLE, "options"),
        ("catalog", "bigcommerce.csv", TABLE, "which rows are variants"),
    ],
)
def test_what_no_option_reads_right_is_refused_with_no_hint(ingest, kind, name, options, cause):
    assert ingest.hints(cause, kind, name, *options) == []


@pytest.mark.parametrize(
    ("turns", "cause", "allow"),
    [
        ([("user", ASKED), ("user", ANSWERED)], "only one side", "one-side"),
        ([("assistant", ANSWERED)], "only one side", "one-side"),
        ([("user", ASKED)], "only one side", "unanswered"),
        ([("user", ASKED), ("assistant", "{'say': 'Hello'}")], "are JSON", "json-text"),
        ([("user", ASKED), ("assistant", "2026-03-01 10:00")], "ids, dates", "code-text"),
        ([("user", ANSWERED), ("assistant", ASKED)], "wrong side", "swapped-sides"),
    ],
)
def test_any_readers_implausible_dialogues_are_refused(ingest, turns, cause, allow):
    odd, good = chats(12, *turns), chats(20, ("user", "Is my lid in?"), ("assistant", "It is."))
    assert not ingest.hints(f"(?s){cause}.*--allow {allow}", "logs", "a.json", text=odd)
    assert "Accepted 12" in ingest("logs", "a.json", "--allow", allow, text=odd)
    assert "Accepted 23" in ingest("logs", "b.json", text=odd[:3] + good)


def test_a_bots_wrapped_words_and_an_open_ticket_are_no_misreading(ingest):
    wrapped = chats(2, ("user", ASKED), ("assistant", json.dumps({"message": ANSWERED})))
    assert "Accepted 2" in ingest("logs", "a.json", text=wrapped)
    assert "Accepted 1" in ingest("logs", "b.json", text=chats(1, ("user", "Hi"), ("user", ASKED)))


def test_a_shop_that_speaks_as_the_system_is_not_taken_for_a_tool(ingest):
    text = f"chat,speaker,text\n1,USER,{ASKED}\n1,SYSTEM,{ANSWERED}\n"
    ingest.as_hinted("one side", "logs", "a.csv", text=text)
    assert ingest.turns() == TURNS


@pytest.mark.parametrize(
    ("columns", "first", "second", "cause"),
    [
        ("content,message", f"text,{ASKED}", f"text,{ANSWERED}", "one label"),
        ("body,updated", f"{ASKED},2026-03-17 10:00", f"{ANSWERED},2026-03-17 11:00", "`time`"),
    ],
)
def test_a_better_column_than_the_known_one_is_found(ingest, columns, first, second, cause):
    rows = [f"1,customer,{first}", f"1,agent,{second}"][:: -1 if "time" in cause else 1]
    ingest.as_hinted(cause, "logs", "a.csv", text="\n".join([f"chat,role,{columns}", *rows]))
    assert ingest.turns() == TURNS


def test_of_two_codes_the_hint_names_the_one_that_talks_like_a_shop(ingest):
    text = f"chat,speaker,text\n1,1,{ASKED}\n1,0,{ANSWERED}\n"
    assert ingest.hints("role", "logs", "a.csv", text=text) == [["--agent-role", "0"]]
    assert not ingest.hints("role", "logs", "a.csv", text="chat,speaker,text\n1,1,Hi\n1,0,Hi\n")


def test_the_last_rows_count_as_much_as_the_first(ingest):
    rows = [f"{n},{role},Hello" for role in ("customer", "user") for n in range(1100)]
    ingest.hints("staff `user`", "logs", "a.csv", text="\n".join(["chat,role,text", *rows]))
    late = [{"id": n, "title": "Cup", "price": 5} for n in range(60)]
    ingest(
        "catalog", "a.json", text=[*late, {"id": 99, "title": "Mug", "price": 5, "currency": "EUR"}]
    )
    assert {currency for *_, currency in ingest.offers()} == {"USD", "EUR"}


def test_notes_files_and_times_under_other_names_are_not_misread(ingest):
    sent = {"url": "https://example.com/a.jpg", "name": "a.jpg"}
    said = [
        ("text", "operator", ANSWERED),
        ("note", "operator", "Ask the depot."),
        ("file", "user", sent),
    ]
    rows = [
        {"type": kind, "from": who, "content": content, "sentOn": f"2026-03-01T10:0{9 - n}"}
        for n, (kind, who, content) in enumerate(said)
    ]
    ingest.as_hinted(
        "senton", "logs", "a.json", text={"chats": {"list": [{"id": 1, "events": rows}]}}
    )
    assert ingest.turns() == [[("user", ""), ("note", "Ask the depot."), ("assistant", ANSWERED)]]
    assert [media.url for media in ingest.rows(Dialogue)[0].messages[0].media] == [sent["url"]]


def test_ratings_that_differ_by_reply_stay_with_their_replies(ingest):
    ingest("logs", "a.csv", text="chat,question,answer,rating\n1,Why?,So.,1\n1,How?,No idea.,0\n")
    [dialogue] = ingest.rows(Dialogue)
    assert [score.liked for m in dialogue.messages for score in m.scores] == [True, False]
    assert not dialogue.scores


def test_a_price_by_the_kilo_is_not_taken_or_offered(ingest):
    ingest.as_hinted("could each be the price", "catalog", "prestashop.csv", *TABLE)
    assert ingest.offers() == [(True, 950, "USD"), (False, 1200, "USD")]


@pytest.mark.parametrize(
    ("columns", "cells", "cause", "offer"),
    [
        ("price,offer price", "9,7", "`sale_price`", (True, 700, "USD")),
        ("price,final price (net)", "9,7", "could each be", (True, 700, "USD")),
        ("Preis,sale price", "9,7", "`preis`", (True, 700, "USD")),
        ("price,sellable,in stock", "9,Y,12.5", "", (True, 900, "USD")),
        ("Preis,Einkaufspreis", "9,4", "`preis`", (True, 900, "USD")),
        ("Price (EUR),Price per kg", "9,38", "`price`", (True, 900, "EUR")),
        ("price,Währung", "9,CHF", "`currency`", (True, 900, "CHF")),
        ("price,status", "9,draft", "`published`", (False, 900, "USD")),
        ("price,cost,unit price,compare at price", "9,4,38,12", "", (True, 900, "USD")),
        ("price,sale price,on sale", "9,7,No", "", (True, 900, "USD")),
    ],
)
def test_a_column_that_changes_the_offer_is_never_passed_over(ingest, columns, cells, cause, offer):
    arguments, text = ("catalog", "a.csv"), f"id,title,{columns}\n1,Tea,{cells}\n"
    ingest.as_hinted(cause, *arguments, text=text) if cause else ingest(*arguments, text=text)
    assert ingest.offers() == [offer]


def test_a_choice_that_only_the_user_can_make_is_given_as_one(ingest):
    text = "id,title,price net,price gross\n1,Tea,10,12\n"
    hints = ingest.hints("Only you can tell", "catalog", "a.csv", text=text)
    assert hints == [["--map", "price=price gross"], ["--map", "price=price net"]]


@pytest.mark.parametrize("column", ["cost", "price_cents", "price per kg", "weight"])
def test_a_catalog_without_prices_must_be_meant(ingest, column):
    text = f"id,title,{column}\n1,Tea,400\n"
    assert not ingest.hints("(?s)no price.*--allow no-prices", "catalog", "a.csv", text=text)
    ingest("catalog", "a.csv", "--allow", "no-prices", text=text)
    assert ingest.offers() == [(True, None, "USD")]


def test_lists_of_options_become_their_variants(ingest):
    ingest("catalog", "option_lists.csv")
    assert ingest.offers() == [(True, 45000, "PHP")] * 4 + [(True, 1250, "MYR")]
    assert ingest.rows(Product)[0].variants[1].options == {"colour": "Ash", "size": "L"}
    for sizes in (["S", "L"], "S, L", "38,40,42"):
        text = [{"title": "Cap", "price": 5, "size": sizes}]
        assert not ingest.hints("have a list", "catalog", "a.json", text=text)


def test_stock_in_words_and_a_count_under_in_stock_are_read(ingest):
    ingest("catalog", "a.csv", text="id,name,price,inventory\n1,A,5,Unlimited\n2,B,5,OutOfStock\n")
    ingest("catalog", "b.csv", text="id,name,price,in stock\n\n\n3,C,5,24\n")
    variants = [product.variants[0] for product in ingest.rows(Product)]
    assert [(v.stock, v.available) for v in variants] == [(None, True), (None, False), (24, True)]


def test_an_order_is_not_stored_without_its_line(ingest):
    ingest.as_hinted("`artikel`", "orders", "orders_item_column.csv")
    [line] = ingest.rows(Order)[0].lines
    assert (line.title, line.price_minor) == ("Cloudburst Rain Jacket", 14900)
    assert not ingest.hints("no lines", "orders", "a.csv", text="order,email,total\n1,a@b.org,5\n")


def test_a_marketplaces_order_keeps_its_date_buyer_address_and_shipping(ingest):
    ingest("orders", "etsy_orders.csv", *TABLE)
    [order] = ingest.rows(Order)
    assert (f"{order.placed_at:%F}", order.shipping_minor) == ("2026-03-14", 450)
    assert order.lines[0].options == {"color": "Moss", "size": "L"}
    assert order.address.line1
    assert "odile" not in order.customer_id.lower()


def test_a_whole_lines_price_is_not_taken_for_one_units(ingest):
    text = "order id,product,quantity,price,total\n1,Mug,3,36,36\n2,Cap,2,20,20\n"
    ingest.as_hinted("whole line", "orders", "a.csv", text=text)
    ingest("orders", "b.csv", text="order id,sku,quantity,item-price\n\n\n3,M,2,42\n")
    assert [order.lines[0].price_minor for order in ingest.rows(Order)] == [1200, 1000, 2100]


@pytest.mark.parametrize(("column", "other"), [("entry_kind", "id"), ("visibility", "type")])
def test_notes_are_never_replies_whichever_column_marks_them(ingest, column, other):
    rows = [("user", ASKED, "public"), ("agent", "Third one.", "Internal"), ("agent", ANSWERED, "")]
    text = [{"chat_id": 1, "role": r, "text": t, column: k, other: "text"} for r, t, k in rows]
    ingest.as_hinted(column, "logs", "a.json", text=text)
    assert [role for role, _ in ingest.turns()[0]] == ["user", "note", "assistant"]


def test_a_sale_price_that_some_rows_lack_is_not_offered_as_the_price(ingest):
    text = "id,title,Preis,Angebotspreis\n1,Tee,9,7\n2,Tasse,12,\n"
    ingest.as_hinted("`sale_price`", "catalog", "a.csv", text=text)
    assert ingest.offers() == [(True, 700, "USD"), (True, 1200, "USD")]


def test_woocommerce_in_an_unknown_language_is_not_read_as_a_plain_table(ingest):
    text = "ID,Тип,Имя,Опубликован,Цена\n1,simple,Чай,-1,5\n"
    assert not ingest.hints("WooCommerce", "catalog", "a.csv", "--map", "title=3", text=text)


@pytest.mark.parametrize(
    ("kind", "record", "key"),
    [
        ("catalog", {"price": 5, "variants": [{"size": "S", "stock_left": 0}]}, "stock_left"),
        ("catalog", {"price": 5, "variants": [{"size": "S", "net_price": 7}]}, "net_price"),
        ("orders", {"customer": 4, "items": [{"name": "Mug", "price": 4, "count": 3}]}, "count"),
    ],
)
def test_a_number_inside_a_list_is_never_passed_over(ingest, kind, record, key):
    text = [{"id": 1, "name": "Cap", **record}]
    assert not ingest.hints(f"`{key}` in .* is unused", kind, "a.json", text=text)
    assert "Accepted 1" in ingest(kind, "a.json", "--allow", "unused-columns", text=text)


def test_json_objects_give_their_names_and_are_never_an_address(ingest):
    named = {"brand": {"id": 3, "name": "Oak, Ash"}, "tags": [{"name": "wool"}, {"name": "warm"}]}
    ingest("catalog", "a.json", text=[{"id": 1, "name": "Cap", "price": 5, **named}])
    assert [(p.brand, p.tags) for p in ingest.rows(Product)] == [("Oak, Ash", ("wool", "warm"))]
    text = [{"order": 1, "product": "Cap", "address": {"home_street": "1 Elm Road"}}]
    hints = ingest.hints("addresses are JSON", "orders", "a.json", text=text)
    assert hints == [["--map", "address=address.home_street"]]


def test_a_guests_order_keeps_its_buyer(ingest):
    line = {"name": "Cap", "variation_id": 0, "quantity": 2, "price": 3}
    order = {"id": 7, "customer_id": 0, "billing": {"email": "a@b.org"}, "line_items": [line]}
    ingest("orders", "a.json", text=[order])
    ingest.as_hinted("`email`", "orders", "a.csv", text="order,sku,Käufer E-Mail\n\n8,C,c@d.org\n")
    assert [(bool(o.customer_id), o.lines[0].variant_source_id) for o in ingest.rows(Order)] == [
        (True, "")
    ] * 2


@pytest.mark.parametrize(("other", "paid"), [(7, 1000), (5, 500)])
def test_equal_totals_are_the_lines_own_if_another_orders_differ(ingest, other, paid):
    rows = ["1,A,5,Shipped - Delivered to Buyer", "1,B,5,", "2,A,5,", f"2,C,{other},"]
    ingest("orders", "a.csv", text="\n".join(["order id,sku,amount,status", *rows]))
    order = ingest.rows(Order)[0]
    assert (order.payments[0].amount_minor, order.status) == (paid, "delivered")


def test_the_shown_record_has_a_calls_own_id_and_none_of_our_bookkeeping(ingest):
    call = {"id": "c1", "function": {"name": "get_order", "arguments": '{"id": "seven"}'}}
    messages = [
        {"role": "user", "content": ASKED},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "shipped"},
        {"role": "assistant", "content": ANSWERED},
    ]
    shown = ingest("logs", "a.json", "--preview", text=[{"messages": messages}])
    assert "arguments:\n        id: " in shown
    assert not any(key in shown for key in ("origins:", "marks:", "redaction:", "- id:"))


@pytest.mark.parametrize(
    ("column", "bad", "good"),
    [("label", False, True), ("weight", 0, 1), ("feedback", "down", "up"), ("chosen", "no", "yes")],
)
def test_a_verdict_beside_a_pair_is_kept(ingest, column, bad, good):
    replies = {"No idea.": bad, ANSWERED: good}
    text = [{"prompt": ASKED, "response": reply, column: said} for reply, said in replies.items()]
    ingest.as_hinted(f"`{column}` seems to hold `verdict`", "logs", "a.json", text=text)
    liked = {d.messages[1].content: d.scores[0].liked for d in ingest.rows(Dialogue)}
    assert liked == {"No idea.": False, ANSWERED: True}


def test_a_topic_is_no_verdict_but_a_rejected_reply_is(ingest):
    pair = {"prompt": ASKED, "response": ANSWERED}
    ingest.hints("rejected replies", "logs", "a.json", text=[pair | {"rejected": "No idea."}])
    ingest("logs", "a.json", text=[pair | {"label": "damage"}])
    assert ingest.turns() == TURNS


STEPS = [
    {"role": "system", "content": "You are a helper in a tea shop."},
    {"role": "user", "content": ASKED},
    {"role": "assistant", "content": "", "tool_name": "find", "tool_input": {"part": "lid"}},
    {"role": "tool", "content": "3 left", "tool_name": "find"},
    {"role": "assistant", "content": ANSWERED},
]


def test_an_agents_steps_keep_their_prompt_and_calls(ingest):
    ingest.hints("tool calls", "logs", "a.json", text=[{"id": "a", "turns": STEPS}])
    ingest("logs", "a.json", text=[{"id": "a", "steps": STEPS}])
    assert ingest.turns() == [[(step["role"], step["content"]) for step in STEPS]]
    [call] = ingest.rows(Dialogue)[0].messages[2].calls
    assert (call.name, call.arguments) == ("find", {"part": "lid"})


def test_a_prompt_in_a_table_is_no_event(ingest):
    turns = [STEPS[0], STEPS[1], {"role": "system", "content": "You are now connected."}, STEPS[4]]
    ingest("logs", "a.json", text=[{"id": "a", "turns": turns}])
    assert [role for role, _ in ingest.turns()[0]] == ["system", "user", "tool", "assistant"]


def test_an_orders_nested_product_and_address_are_read_whole(ingest):
    product = {"id": 4, "name": "Lid", "price": "2.50", "status": "active"}
    address = {"street_1": "1 Elm Road", "street_2": "Flat 2", "city": "Leeds", "zip": "LS1 4AP"}
    order = {"order_id": 7, "items": [{"product": product, "qty": 3}], "delivery_address": address}
    ingest.as_hinted("`address`", "orders", "a.json", text=[order])
    [stored] = ingest.rows(Order)
    assert [(n.title, n.quantity, n.price_minor) for n in stored.lines] == [("Lid", 3, 250)]
    assert all((stored.address.line2, stored.address.city, stored.address.postal_code))


def test_json_as_a_lines_title_is_refused(ingest):
    order = {"order_id": 7, "items": [{"title": {"en": "Lid"}, "qty": 3}]}
    ingest.hints("JSON as a line's title", "orders", "a.json", text=[order])


def test_options_in_a_column_of_custom_fields_are_hinted(ingest):
    text = "id,title,price,customfields\n1,Mug,4,color:Blue|size:L\n"
    ingest.as_hinted("`options`", "catalog", "a.csv", text=text)
    assert ingest.rows(Product)[0].variants[0].options == {"color": "Blue", "size": "L"}


def test_a_sku_that_a_spreadsheet_destroyed_is_dropped(ingest):
    ingest("catalog", "a.csv", text="id,title,price,sku\n1,Mug,4,1.2345E+019\n2,Lid,2,1E5\n")
    assert [product.variants[0].sku for product in ingest.rows(Product)] == ["", "1E5"]


@pytest.mark.parametrize(
    ("answer", "options", "cause"),
    [("", (), "the answer is empty"), (ANSWERED, ("--brand", "b"), "left out by --brand")],
)
def test_a_file_of_which_nothing_is_stored_is_told_with_why(ingest, caplog, answer, options, cause):
    ingest("logs", "a.csv", *options, text=f"question,answer\n{ASKED},{answer}\n")
    assert "Nothing of a.csv was stored" in caplog.text
    assert f"Likely cause: {cause}" in caplog.text


def test_a_seller_is_the_customer_where_the_assistant_is_named_as_the_shop(ingest):
    text = f"session,speaker,text\n1,seller,{ASKED}\n1,assistant,{ANSWERED}\n"
    ingest("logs", "a.csv", "--agent-role", "assistant", text=text)
    assert ingest.turns() == TURNS
