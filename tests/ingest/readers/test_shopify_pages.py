import json

import pytest

from shopcorpus.ingest.stage import ingest
from shopcorpus.schemas.catalog import Product


def connection(nodes, **info):
    return {"nodes": nodes, "pageInfo": info}


def product(number, variants=(1,), more=False):
    nodes = [{"id": f"gid://shopify/ProductVariant/{number}{n}", "price": "5"} for n in variants]
    own = {"id": f"gid://shopify/Product/{number}", "title": f"Cap {number}"}
    return own | {"variants": connection(nodes, hasNextPage=more)}


def page(*products, **info):
    return {"data": {"products": connection(list(products), **info)}}


def rest(numbers):
    own = {"handle": "a", "title": "A", "variants": [{"price": "5"}]}
    return {"products": [{"id": number} | own for number in numbers]}


@pytest.fixture
def replace_with(workspace, tmp_path):
    def run(*replies):
        paths = [
            tmp_path / f"{len(list(tmp_path.iterdir()))}-{n}.json" for n in range(len(replies))
        ]
        for path, reply in zip(paths, replies, strict=True):
            path.write_text(json.dumps(reply))
        report = ingest(workspace, "catalog", paths, replace=True)
        return report.rejected, report.retired

    run(page(product(901, [1, 2]), product(902)))
    return run


@pytest.mark.parametrize(
    "reply",
    [
        page(product(901), hasNextPage=True),
        page(product(901), hasNextPage=False, hasPreviousPage=True),
        rest(range(1, 51)),
    ],
)
def test_replace_retires_nothing_while_a_page_is_missing(replace_with, reply):
    assert replace_with(reply) == (1, 0)


def test_pages_in_several_files_are_one_list(replace_with):
    first, last = page(product(901), hasNextPage=True), page(product(3), hasNextPage=False)
    assert replace_with(last, first) == (0, 1)
    assert replace_with(rest(range(1, 51)), rest([51])) == (0, 1)


def test_a_product_keeps_the_variants_that_a_missing_page_may_hold(replace_with, workspace, caplog):
    assert replace_with(page(product(901, [3], more=True))) == (1, 1)
    [stored] = workspace.warehouse.head().rows(Product)
    assert [variant.source_id for variant in stored.variants] == ["9013", "9011", "9012"]
    assert "only one page of the product's variants" in caplog.text


@pytest.mark.parametrize(
    ("more", "cut"),
    [
        ({"variant_gids": [{}, {}]}, "variants"),
        ({"variantsCount": {"count": 2}}, "variants"),
        ({"media": connection([], hasNextPage=True)}, "media"),
    ],
)
def test_other_signs_of_a_list_that_is_cut_short_are_reported(shop, more, cut):
    read = shop("catalog", "a.json", json.dumps(product(1) | more))
    assert (list(read.products), f"product's {cut}" in read.rejects[0][1]) == (["1"], True)


def test_an_order_whose_lines_are_cut_short_is_rejected(shop):
    lines = connection([{"title": "Cap", "quantity": 1}], hasNextPage=True)
    order = {"id": "gid://shopify/Order/1", "name": "#1", "lineItems": lines}
    read = shop("orders", "a.json", json.dumps(order))
    assert (read.orders, "page of the order's line items" in read.rejects[0][1]) == ({}, True)
