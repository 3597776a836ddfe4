from datetime import UTC, datetime

import pytest

from shopcorpus.ingest.sales import reprice
from shopcorpus.ingest.stage import ingest
from shopcorpus.schemas.catalog import Product

EXPORTS = {
    "woocommerce": "ID,Type,Name,Regular price,Sale price,Date sale price starts,"
    "Date sale price ends\n1,simple,Cap,10,8,{},{}",
    "magento": "sku,product_online,product_type,name,price,special_price,special_price_from_date,"
    "special_price_to_date\nA,1,simple,Cap,10,8,{},{}",
    "google-merchant": "id,title,link,availability,price,sale_price,sale_price_effective_date\n"
    "1,Cap,,in_stock,10 USD,8 USD,{}/{}",
    "prestashop": "ID,Name *,Price tax excluded,Discount percent,Discount from (yyyy-mm-dd),"
    "Discount to (yyyy-mm-dd)\n1,Cap,10,20,{},{}",
}


@pytest.fixture
def store(workspace, tmp_path):
    def run(name, starts, ends):
        (tmp_path / "a.csv").write_text(EXPORTS[name].format(starts, ends))
        report = ingest(workspace, "catalog", [tmp_path / "a.csv"])
        assert report.formats == {name: 1}
        return report

    return run


def price(snapshot):
    [product] = snapshot.rows(Product)
    return product.variants[0].price_minor


@pytest.mark.parametrize("name", EXPORTS)
@pytest.mark.parametrize(
    ("starts", "ends", "minor"),
    [
        ("", "", 800),
        ("2020-01-01", "2999-01-01", 800),
        ("2020-01-01", "2020-02-01", 1000),
        ("2999-01-01", "", 1000),
    ],
)
def test_a_sale_price_counts_only_within_its_dates(workspace, store, name, starts, ends, minor):
    store(name, starts, ends)
    assert price(workspace.warehouse.head()) == minor


def test_stored_prices_follow_a_sale_through_its_last_day(workspace, store):
    store("woocommerce", "2999-01-10", "2999-01-20")
    heads = [workspace.warehouse.head()]
    for day in (9, 10, 20, 21):
        reprice(workspace, datetime(2999, 1, day, 12, tzinfo=UTC))
        heads.append(workspace.warehouse.head())
    assert list(map(price, heads)) == [1000, 1000, 800, 800, 1000]
    assert (heads[0], heads[2]) == (heads[1], heads[3])


def test_an_unclear_date_is_asked_about_only_if_it_may_still_come(workspace, store, caplog):
    assert store("magento", "1/2/16", "").rejected == 0
    assert price(workspace.warehouse.head()) == 800
    assert store("magento", "", "1/2/2999").rejected == 1
    assert "--date-order" in caplog.text
