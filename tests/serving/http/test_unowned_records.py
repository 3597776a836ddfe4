"""Records that no export had, from a client whose results do not name an owner."""

import json

import pytest

from tests.serving.http.test_client_tools import tool
from tests.serving.http.test_own_records import NEWCOMER, ORLA, result

ORDER = {"order_id": "#W9999"}
LOOK, CANCEL = ("get_order", ORDER), ("cancel_order", ORDER)
TOOLS = [tool(name, "order_id") for name in ("get_order", "get_order_status", "cancel_order")]
FIND = {"name": "find_customer", "parameters": {"properties": {"phone": {}, "full_name": {}}}}
STRANGERS = {"name": "Tomas Novak", "street": "9 Elm Road", "zip": "10001"}


def looked_up(chat, model, record):
    """Whether the model got the record, and whether the order could then be cancelled."""
    model.will(LOOK, "Shall I cancel #W9999?")
    assert chat.say("Where is #W9999?") == [LOOK]
    chat.answer(record if isinstance(record, str) else {**ORDER, "status": "teapot", **record})
    is_shown = "teapot" in model.last
    model.will(CANCEL)
    return is_shown, chat.say("Yes") == [CANCEL]


@pytest.mark.parametrize("who", [ORLA, NEWCOMER, {}])
def test_a_strangers_details_keep_a_record_from_being_read_or_changed(server, model, who):
    for record in [
        {"shipping_address": STRANGERS},
        {"addresses": [STRANGERS]},
        {"recipient": "Tomas Novak"},
        {"recipient": "Orla Novak"},
        {"phone": "503-555-0142"},
        {"email": "someone.else@gmail.com"},
        {"goes": "9 Elm Road, New York, NY 10001"},
        "The teapot is on its way to Tomas Novak, 9 Elm Road.",
    ]:
        chat = server.chat(tools=TOOLS, **who)
        assert looked_up(chat, model, record) == (False, False), record


def test_one_of_the_customers_details_or_nobodys_lets_them_act(server, model):
    for record in [
        {"shipping_address": STRANGERS | {"name": "Orla Finch"}},
        {"shipping_address": STRANGERS | {"street": "48 Quarry Lane"}},
        {"email": "orla.finch@gmail.com", "gifts": [STRANGERS]},
        {"carrier": "Royal Mail", "city": "Salem", "items": [{"name": "Ralph Lauren Polo"}]},
        "The teapot has shipped with UPS, and arrives on Monday. Questions? support@shop.com",
    ]:
        assert looked_up(server.chat(tools=TOOLS, **ORLA), model, record) == (True, True), record


def test_anyone_gets_a_plain_status_but_only_a_known_customer_changes_the_order(server, model):
    assert looked_up(server.chat(tools=TOOLS), model, {}) == (True, False)
    assert "Identify the customer" in model.last
    assert looked_up(server.chat(tools=TOOLS, **NEWCOMER), model, {}) == (True, True)


def test_a_plain_status_does_not_make_up_for_a_withheld_record(server, model):
    chat = server.chat(tools=TOOLS, **ORLA)
    model.will(LOOK, ("get_order_status", ORDER), "Shall I cancel #W9999?", CANCEL)
    chat.say("Cancel #W9999")
    chat.answer({"shipping_address": STRANGERS})
    chat.answer({"status": "pending"})
    assert chat.say("Yes") == "OK."


@pytest.mark.parametrize(
    "account", [{"orders": ["#W9999"]}, {"first_name": "Tomas", "last_name": "Novak"}]
)
def test_what_the_customers_own_account_shows_is_theirs(server, model, account):
    chat = server.chat(tools=[*TOOLS, tool("get_user", "id")], **NEWCOMER)
    model.will(("get_user", {"id": "c7"}))
    chat.say("Hello")
    chat.answer(account)
    assert looked_up(chat, model, {"shipping_address": STRANGERS}) == (True, True)


def test_a_phone_identifies_only_with_a_name_which_then_marks_their_orders(server, model, stand_in):
    chat = server.chat(tools=[*TOOLS, {"type": "function", "function": FIND}])
    phone = {"phone": stand_in("phone", "503-555-0142")}
    said = "My name is Tomas Novak, and my phone is 503-555-0142"
    assert "Identify" in json.loads(result(chat, model, ("find_customer", phone), said))["error"]
    model.will(("find_customer", phone | {"full_name": stand_in("name", "Tomas Novak")}))
    assert chat.say("Go on")[0][0] == "find_customer"
    chat.answer({"customer_id": "8841"})
    assert looked_up(chat, model, {"shipping_address": STRANGERS}) == (True, True)
