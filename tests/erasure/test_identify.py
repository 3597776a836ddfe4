import json

import pytest

from shopcorpus.erasure import erase
from shopcorpus.ingest.stage import ingest
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.orders import Order

ANA, SHOP = "ana.voss@postbox.org", "help@fernhill.org"


@pytest.fixture
def left_after(workspace, tmp_path, chat):
    """Dialogues are (id, customer, turns...). They come from outside the inbox."""

    def run(given, *dialogues):
        (path := tmp_path / "chats.jsonl").write_text("".join(chat(*d) for d in dialogues))
        ingest(workspace, "logs", [path])
        assert erase(workspace, given).status == "erased"
        assert ingest(workspace, "logs", [path]).added == 0
        return {dialogue.source_id for dialogue in workspace.warehouse.head().rows(Dialogue)}

    return run


def test_an_address_leads_to_the_one_account_that_typed_it(left_after):
    dialogues = [("a", "1", f"I am {ANA}"), ("b", "1", "Hi"), ("c", "2", "Hi"), ("d", None, "Hi")]
    assert left_after(ANA, *dialogues) == {"c", "d"}


def test_an_address_that_two_accounts_typed_takes_only_those_dialogues(left_after):
    dialogues = [("a", "1", f"I am {ANA}"), ("b", "1", "Hi"), ("c", "2", f"A gift for {ANA}")]
    assert left_after(ANA, *dialogues) == {"b"}


def test_the_shops_own_address_is_not_taken_for_theirs(left_after):
    dialogues = [("a", "1", f"I wrote to {SHOP}"), ("b", None, "Hi", f"Write to {SHOP}")]
    assert left_after("1", *dialogues) == {"b"}


def test_a_short_id_is_not_taken_for_another_number(left_after):
    dialogues = [("1", "7", "Hi"), ("7", "1", "I want 7"), ("2", "77", "7")]
    assert left_after("7", *dialogues) == {"7", "2"}


@pytest.mark.parametrize("customer", [ANA, "ana_voss_4410", "+1 503 555 0142"])
def test_an_id_that_is_stored_as_a_stand_in_is_given_as_the_shop_knows_it(left_after, customer):
    assert left_after(customer, ("a", customer, "Hi"), ("b", "2", "Hi")) == {"b"}


def test_accounts_with_one_address_are_one_customer_unless_it_is_a_placeholder(workspace, tmp_path):
    addresses = [ANA, ANA, *["none@fernhill.org"] * 6]
    common = {"status": "shipped", "product": "Cap", "qty": 1, "unit price": "$5"}
    orders = (
        {"order no": f"A-{n}", "customer id": f"c{n}", "e-mail": address, **common}
        for n, address in enumerate(addresses)
    )
    (path := tmp_path / "orders.jsonl").write_text("\n".join(map(json.dumps, orders)))
    ingest(workspace, "orders", [path])
    erase(workspace, "c0")
    assert erase(workspace, "c2").shared == 1
    left = {order.customer_id for order in workspace.warehouse.head().rows(Order)}
    assert left == {"c3", "c4", "c5", "c6", "c7"}
