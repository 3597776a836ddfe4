from datetime import UTC, datetime
from pathlib import Path

from shopcorpus.ingest.stage import ingest
from shopcorpus.schemas.orders import Order

ETSY = Path(__file__).parents[2] / "fixtures/orders/etsy"
COPIES = "order id,customer id,city,updated_at,status,product,qty\n"


def utc(*parts):
    return datetime(2026, *parts, tzinfo=UTC)


def sold(order):
    return [(line.title, line.quantity, line.price_minor, line.options) for line in order.lines]


def paid(order):
    return [(payment.kind, payment.amount_minor) for payment in order.payments]


def test_squarespaces_orders_are_not_shopifys(shop):
    read = shop("orders", "squarespace")
    order = read.orders["00041"]
    assert sold(order) == [("Linen Apron", 2, 3200, {"option": "Ash/S"}), ("Clay Cup", 1, 1200, {})]
    assert (paid(order), order.status) == ([("payment", 8050), ("refund", 1200)], "shipped")
    assert (read.formats, read.orders["00042"].status) == (["squarespace"], "cancelled")


def test_bigcommerce_lists_an_orders_lines_in_one_cell(shop):
    read = shop("orders", "bigcommerce")
    order, unpaid = read.orders.values()
    assert sold(order) == [
        ("Linen Apron, washed", 2, 3200, {"size": '30"', "color": "Ash"}),
        ("Clay Cup | Blue", 1, 1200, {}),
    ]
    assert [(line.product_source_id, line.sku) for line in order.lines] == [
        ("11", "LA-1"),
        ("12", ""),
    ]
    assert (paid(order), order.shipping_minor) == ([("payment", 8100)], 500)
    assert (order.address.name, read.shipments[0].shipped_at) == ("Orla Finch", utc(5, 2))
    assert (unpaid.status, paid(unpaid), unpaid.customer_id) == (
        "pending",
        [],
        "ida.moor@example.com",
    )


def test_etsys_items_are_orders_by_themselves(shop):
    read = shop("orders", "etsy/EtsySoldOrderItems2026.csv")
    order = read.orders["5521"]
    assert sold(order) == [
        ("Linen Apron", 2, 3200, {"color": "Moss", "size": "L"}),
        ("Clay Cup", 1, 1200, {}),
    ]
    assert (order.placed_at, order.status, order.shipping_minor) == (utc(3, 4), "shipped", 450)
    assert (order.customer_id, order.address.line1) == ("odilem", "12 Quarry Lane")
    assert read.customers["odilem"].name == "Odile Marchetti"


def test_etsys_list_of_orders_adds_what_was_paid(shop):
    read = shop("orders", "etsy")
    order, guests = read.orders.values()
    assert (len(order.lines), paid(order), order.customer_id) == (2, [("payment", 8050)], "odilem")
    assert (guests.lines, guests.customer_id, guests.status) == ((), None, "pending")
    assert (len(read.shipments), read.rejects) == (1, [])


def test_a_later_list_of_orders_takes_no_lines_away(workspace):
    for name in ("EtsySoldOrderItems2026.csv", "EtsySoldOrders2026.csv"):
        ingest(workspace, "orders", [ETSY / name])
    [order] = workspace.warehouse.head().where(Order, "source_id", ["5521"])
    assert (len(order.lines), paid(order)) == (2, [("payment", 8050)])


def test_prestashops_list_has_statuses_and_totals(shop):
    orders = shop("orders", "prestashop").orders
    assert {number: (o.status, o.currency, paid(o)) for number, o in orders.items()} == {
        "KHWLILZLA": ("pending", "EUR", []),
        "FFATNOMMB": ("pending", "EUR", [("payment", 1490)]),
        "UOYEVOLIC": ("delivered", "EUR", [("payment", 101490)]),
    }


def test_shopifys_api_dates_each_record(shop):
    text = (
        '{"name": "#1", "financial_status": "paid", "updated_at": "2026-03-05T00:00:00Z", '
        '"customer": {"id": 7, "updated_at": "2026-03-02T00:00:00Z"}, '
        '"fulfillments": [{"tracking_number": "9", "updated_at": "2026-03-04T00:00:00Z"}]}'
    )
    read = shop("orders", "a.json", text)
    rows = (read.orders["#1"], read.customers["7"], read.shipments[0])
    assert [row.updated_at for row in rows] == [utc(3, 5), utc(3, 2), utc(3, 4)]


def test_of_two_copies_of_an_order_in_one_table_the_later_counts(shop):
    text = COPIES + "1,7,Bath,2026-03-04,paid,Cap,1\n1,7,Bath,2026-03-20,refunded,Cap,1\n"
    read = shop("orders", "a.csv", text)
    order = read.orders["1"]
    assert (order.status, len(order.lines), order.updated_at) == ("returned", 1, utc(3, 20))
    assert read.rejects == [(2, "the file has a later copy of the row")]


def test_a_customers_details_are_those_of_their_latest_order(shop):
    rows = [
        "1,7,Bath,2026-03-04,,Cap,1",
        "2,7,York,2026-03-20,,Cap,1",
        "3,7,Hull,2026-03-09,,Cap,1",
    ]
    customer = shop("orders", "a.csv", COPIES + "\n".join(rows)).customers["7"]
    assert (customer.address.city, customer.updated_at) == ("York", utc(3, 20))
