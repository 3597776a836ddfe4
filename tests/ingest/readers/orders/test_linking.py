from pathlib import Path

from shopcorpus.ingest.stage import ingest
from shopcorpus.schemas.orders import Order, Shipment

FIXTURES = Path(__file__).parents[2] / "fixtures"


def lines(workspace):
    orders = workspace.warehouse.head().rows(Order)
    return [(line.title, line.variant_source_id) for order in orders for line in order.lines]


def test_lines_find_their_variants_by_name_and_stay_if_the_product_is_gone(workspace):
    ingest(workspace, "catalog", [FIXTURES / "catalog/shopify-csv"])
    ingest(workspace, "orders", [FIXTURES / "orders/shopify-csv"])
    assert lines(workspace) == [
        ("Wool Cap", "wool-cap/sea-green/m"),
        ("Tin Mug", "tin-mug"),
        ("Retired Scarf", ""),
    ]


def test_a_sku_links_only_if_one_variant_has_it(workspace, tmp_path):
    orders = tmp_path / "orders.csv"
    orders.write_text("order id,product,sku\n1,Old name,T-2\n1,Other name,00123\n")
    ingest(workspace, "catalog", [FIXTURES / "catalog/shopify-csv"])
    ingest(workspace, "orders", [orders])
    assert lines(workspace) == [("Oak Tray", "oak-tray/large"), ("Other name", "")]


def test_a_line_with_only_an_id_gets_its_title(workspace):
    ingest(workspace, "catalog", [FIXTURES / "catalog/ecom-bench"])
    ingest(workspace, "orders", [FIXTURES / "orders/ecom-bench"])
    assert lines(workspace) == [("青禾电水壶 1.5升", "3001")]


def test_parcels_find_orders_whose_number_has_a_hash_sign(workspace):
    ingest(workspace, "orders", [FIXTURES / "orders/shopify-csv"])
    ingest(workspace, "orders", [FIXTURES / "orders/shipments"])
    parcels = workspace.warehouse.head().rows(Shipment)
    assert {p.tracking: p.order_source_id for p in parcels if p.tracking} == {
        "0005": "#31",
        "0006": "#32",
    }
