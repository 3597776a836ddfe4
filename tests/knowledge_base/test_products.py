import pytest

from shopcorpus.knowledge_base.products import Products
from shopcorpus.knowledge_base.query import Query

HEATER = "美的60升超薄电热水器F6033"


@pytest.fixture
def catalog(bare):
    for name in ("Alder", "Glacier", "Hermit Solo", "Homestead Family"):
        bare.product(f"{name} Camping Tent")
    bare.product("Ember Down Jacket", sku="EDJ-204", color="Crimson")
    bare.product("Ember Down Jacket Liner")
    bare.product("T-Shirt")
    bare.product("Secret Prototype", published=False)
    bare.product(HEATER)
    bare.product("三速摇头落地扇")
    return bare


CASES = {
    "Are ember down jackets warm?": ["Ember Down Jacket"],
    "the Ember Down Jacket Liner": ["Ember Down Jacket Liner"],
    "is edj-204 in stock": ["Ember Down Jacket"],
    "that crimson jacket": ["Ember Down Jacket"],
    "a solo tent, or your T-shirt": ["Hermit Solo Camping Tent", "T-Shirt"],
    "你们的摇头落地扇声音大吗": ["三速摇头落地扇"],
    "F6033耗电吗": [HEATER],
    "I need a camping tent": [],
    "my jacket is late": [],
    "It is for my family. Tent poles broke.": [],
    "I can't find my shirt": [],
    "Secret Prototype": [],
    "热水不够": [],
}


@pytest.mark.parametrize("long_list", [1, 500])
def test_a_product_is_found_by_title_code_or_a_description_that_few_fit(
    catalog, monkeypatch, long_list
):
    monkeypatch.setattr("shopcorpus.knowledge_base.products._LONG_LIST", long_list)
    products = Products(catalog.workspace.warehouse.head())
    assert {text: [p.title for p in products.mentioned(text)] for text in CASES} == CASES


def test_selecting_products_needs_no_model_and_no_index(catalog, embedded):
    catalog.policy("returns.md", "Jackets can be returned for 30 days.")
    [chosen] = catalog.open().select([Query(("Return the Ember Down Jacket",))], ["product"])
    assert [passage.title for passage in chosen] == ["Ember Down Jacket"]
    assert not embedded
    assert not list((catalog.workspace.root / "index").iterdir())
