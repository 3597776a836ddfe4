import json
from datetime import UTC, datetime

import pytest

from shopcorpus.errors import InputError


def utc(*parts):
    return datetime(2026, *parts, tzinfo=UTC)


def sold(order):
    return [(line.title, line.quantity, line.price_minor) for line in order.lines]


def paid(order):
    return [(payment.kind, payment.amount_minor) for payment in order.payments]


@pytest.mark.parametrize(
    ("path", "counts"),
    [
        ("tau2_retail/db.json", (1000, 500, 577)),
        ("ecom_bench", (41, 26, 39)),
        ("layouts/shopify_orders_export.csv", (2, 1, 1)),
        ("shopify/api_orders.json", (1, 1, 0)),
    ],
)
def test_public_samples_are_read_whole(shop, data, path, counts):
    read = shop("orders", data / path)
    assert (len(read.orders), len(read.customers), len(read.shipments)) == counts
    assert read.rejects == []


def test_tau2_keeps_its_ids_and_a_line_for_each_item(shop):
    read = shop("orders", "tau2")
    order = read.orders["#W1"]
    assert (order.status, sold(order)) == ("shipped", [("Desk Lamp", 1, 4110)] * 2)
    assert (order.lines[0].variant_source_id, order.payments[0].method_id) == ("0071", "paypal_6")
    methods = read.customers[order.customer_id].payment_methods
    assert [(m.id, m.balance_minor) for m in methods] == [("gift_card_5", 0), ("paypal_6", None)]
    assert read.shipments[0].tracking == "004411"


def test_shopifys_csv_knows_a_customer_by_email_and_a_guest_not_at_all(shop):
    read = shop("orders", "shopify-csv")
    order, guests = read.orders["#31"], read.orders["#32"]
    assert list(read.customers) == [order.customer_id] == ["orla.finch@example.com"]
    assert (order.status, order.currency, order.placed_at) == ("shipped", "EUR", utc(3, 1, 8))
    assert sold(order) == [("Wool Cap - Sea Green / M", 2, 2450), ("Tin Mug", 1, 900)]
    assert (paid(order), order.shipping_minor) == ([("payment", 6290), ("refund", 900)], 490)
    assert (order.address.postal_code, order.lines[0].sku) == ("01067", "00123")
    assert (guests.customer_id, guests.address, guests.status) == (None, None, "cancelled")
    assert paid(guests) == []


def test_shopifys_rest_orders_keep_deleted_products_and_drop_failed_attempts(shop):
    read = shop("orders", "shopify-api")
    order = read.orders["#41"]
    assert (order.status, read.customers[order.customer_id].name) == ("delivered", "Orla Finch")
    assert [line.variant_source_id for line in order.lines] == ["711", ""]
    assert paid(order) == [("payment", 4290), ("refund", 1200)]
    assert sorted(parcel.tracking for parcel in read.shipments) == ["0002", "0003"]


def test_shopifys_graphql_orders_have_the_same_ids(shop):
    read = shop("orders", "shopify-api/graphql.json")
    order = read.orders["#42"]
    assert (order.status, order.customer_id, order.currency) == ("shipped", None, "JPY")
    assert (sold(order), order.lines[0].variant_source_id) == ([("Oak Tray", 1, 3000)], "721")
    assert (read.shipments[0].carrier, read.shipments[0].expected_at) == ("Yamato", utc(3, 9, 8))


@pytest.mark.parametrize(
    ("financial", "fulfillment", "status"),
    [
        ("paid", "", "pending"),
        ("PAID", "PARTIALLY_FULFILLED", "shipped"),
        ("refunded", "fulfilled", "returned"),
        ("refunded", "unfulfilled", "cancelled"),
        ("paid", "restocked", "cancelled"),
    ],
)
def test_shopifys_statuses_become_one(shop, financial, fulfillment, status):
    text = "Name,Financial Status,Fulfillment Status,Lineitem name,Lineitem quantity\n"
    read = shop("orders", "a.csv", f"{text}#1,{financial},{fulfillment},Cap,1\n")
    assert read.orders["#1"].status == status


def test_ecom_bench_dates_an_order_by_its_parcel_in_chinas_time(shop):
    read = shop("orders", "ecom-bench")
    order, [parcel] = read.orders["880001"], read.shipments
    assert (order.status, order.currency, order.placed_at) == ("delivered", "CNY", utc(3, 1, 1))
    assert (parcel.shipped_at, parcel.delivered_at) == (utc(3, 1, 9), utc(3, 3, 4))
    assert read.customers["user_a"].name == "许文澜"


def test_a_plain_table_gathers_an_orders_rows(shop):
    read = shop("orders", "table")
    order, [parcel] = read.orders["A-1"], read.shipments
    assert (order.status, order.currency, order.placed_at) == ("delivered", "EUR", utc(2, 1))
    assert sold(order) == [("Wool Cap", 2, 2450), ("Tin Mug", 1, 900)]
    assert paid(order) == [("payment", 5800)]
    assert (parcel.tracking, parcel.delivered_at) == ("0004", utc(2, 3))
    assert [o.customer_id for o in read.orders.values()] == [None, "orla.finch@example.com"]


def test_totals_that_belong_to_lines_are_added_up(shop):
    text = "order id,product,qty,price,total\n1,Cap,1,5,5\n1,Mug,1,5,5\n"
    assert paid(shop("orders", "a.csv", text).orders["1"]) == [("payment", 1000)]


def test_json_orders_can_nest_their_lines(shop):
    record = {"id": 5, "customer_id": 7, "items": [{"id": 1, "name": "Cap", "qty": 2, "price": 5}]}
    order = shop("orders", "a.jsonl", json.dumps(record)).orders["5"]
    assert (sold(order), order.lines[0].product_source_id) == ([("Cap", 2, 500)], "1")


def test_a_date_that_nothing_settles_names_its_line_value_and_fix(shop):
    text = "order id,product,date\n1,Cap,01/02/2026\n"
    [(line, reason)] = shop("orders", "a.csv", text).rejects
    assert (line, "'01/02/2026'" in reason, "--date-order" in reason) == (2, True, True)
    assert shop("orders", "a.csv", text, date_order="mdy").orders["1"].placed_at == utc(1, 2)


def test_an_order_with_a_bad_line_is_rejected_whole(shop):
    text = "order id,product,qty,status\n1,Cap,1,\n1,Mug,few,\n2,Cap,1,teleported\n3,Cap,1,\n"
    read = shop("orders", "a.csv", text)
    assert (list(read.orders), [line for line, _ in read.rejects]) == (["3"], [2, 3, 4])


def test_a_table_of_parcels_gives_no_orders_with_or_without_a_map(shop):
    known = shop("orders", "shipments")
    assert (known.formats, known.orders) == (["shipments"], {})
    assert [(p.tracking, p.delivered_at) for p in known.shipments] == [
        ("0005", utc(3, 4)),
        ("0006", None),
    ]
    mapped = shop(
        "orders", "a.csv", "nr,paket\n31,0005\n", mapping={"order": "nr", "tracking": "2"}
    )
    assert (mapped.orders, mapped.shipments[0].id) == ({}, known.shipments[0].id)


def test_mapping_only_the_order_column_still_reads_orders(shop):
    read = shop("orders", "a.csv", "nr,product,tracking\n1,Cap,9\n", mapping={"order": "nr"})
    assert (sold(read.orders["1"]), read.orders["1"].status) == ([("Cap", 1, None)], "shipped")


def test_a_catalog_is_not_taken_for_orders(shop):
    with pytest.raises(InputError, match="--format"):
        shop("orders", "a.csv", "id,title,price\n1,Cap,5\n")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("Cap,,5,EUR", "no quantity"),
        (",1,5,EUR", "names no product"),
        ("Cap,1,$5,EUR", "mixes USD"),
    ],
)
def test_a_line_with_a_gap_or_another_currency_is_not_guessed_at(shop, row, cause):
    text = f"order id,product,qty,price,currency\n1,{row}\n"
    [(_, reason)] = shop("orders", "a.csv", text).rejects
    assert cause in reason


def test_customers_written_as_null_are_guests(shop):
    read = shop("orders", "a.csv", "order id,customer id,email,total\n1,NULL,\\N,5\n")
    assert (read.orders["1"].customer_id, read.customers) == (None, {})


def test_a_bulk_operation_puts_lines_under_their_order(shop):
    order = {"id": "gid://shopify/Order/1", "name": "#1"}
    line = {"id": "gid://shopify/LineItem/2", "title": "Cap", "quantity": 2}
    records = [order, line | {"__parentId": order["id"]}, line | {"__parentId": "gone"}]
    read = shop("orders", "a.jsonl", "\n".join(map(json.dumps, records)))
    assert sold(read.orders["#1"]) == [("Cap", 2, None)]
    assert [line for line, _ in read.rejects] == [3]
