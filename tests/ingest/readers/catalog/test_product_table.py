import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from shopcorpus.errors import InputError


def test_well_known_columns_need_no_map(shop):
    read = shop("catalog", "table")
    assert read.each("sku", "options", "price_minor", "currency", "available") == {
        "7/rust": ("", {"color": "Rust"}, 129900, "USD", True),
        "7/moss": ("", {"color": "Moss"}, None, "USD", False),
        "8": ("00123", {}, 1500, "USD", True),
        "91": ("", {"size": "S"}, 3000, "USD", True),
        "92": ("", {"size": "L"}, 4250, "USD", False),
        "10": ("", {}, 1200, "CNY", True),
    }
    assert read.products["7"].categories == ("Clothing > Hats",)
    assert read.products["9"].tags == ("oak", "oiled")


def test_other_columns_are_mapped_by_name_or_position(shop):
    text = "Nr;Artikel;Preis\n007;Mütze;1.299\n008;Becher;9,50\n"
    with pytest.raises(InputError, match="--map title=artikel --map price=preis"):
        shop("catalog", "a.csv", text)
    mapping = {"id": "Nr", "title": "artikel", "price": "3"}
    read = shop("catalog", "a.csv", text, mapping=mapping, currency="EUR")
    assert read.each("price_minor", "currency") == {"007": (129900, "EUR"), "008": (950, "EUR")}


def test_a_price_that_nothing_settles_names_its_line_value_and_fix(shop):
    text = "id,title,price\n1,Cap,15\n2,Coat,1.299\n"
    [(line, reason)] = shop("catalog", "a.csv", text).rejects
    assert (line, "'1.299'" in reason, "--decimal" in reason) == (3, True, True)
    assert shop("catalog", "a.csv", text, decimal=",").variants["2"].price_minor == 129900


def test_rows_join_the_parent_that_they_name(shop):
    text = "id,parent id,title,price\n2,1,Cap - Red,5\n1,0,Cap,\n3,1.0,Cap - Blue,6\n4,0,Mug,7\n"
    read = shop("catalog", "a.csv", text)
    assert {name: product.title for name, product in read.products.items()} == {
        "1": "Cap",
        "4": "Mug",
    }
    assert read.each("options") == {
        "2": ({"option": "Red"},),
        "3": ({"option": "Blue"},),
        "4": ({},),
    }


def test_products_are_not_lost_to_an_empty_or_repeated_sku(shop):
    text = "sku,title,price\nA,Cap,5\nA,Mug,6\n,Tray,7\n,Mat,8\n"
    for mapping in ({}, {"id": "sku"}):
        read = shop("catalog", "a.csv", text, mapping=mapping)
        assert sorted(p.title for p in read.products.values()) == ["Cap", "Mat", "Mug", "Tray"]


def test_a_product_with_no_id_keeps_its_made_one_when_price_and_place_change(shop):
    before = shop("catalog", "a.csv", "title,price\nCap,5\n")
    after = shop("catalog", "b.csv", "title,price\nMug,1\nCap,6\n")
    assert before.variants.keys() < after.variants.keys()


@pytest.mark.parametrize("text", ["title,content\nAbout,Us\n", "order id,title,price\n1,Cap,5\n"])
def test_pages_and_orders_are_not_taken_for_a_catalog(shop, text):
    with pytest.raises(InputError, match="--format"):
        shop("catalog", "a.csv", text)


CHOICES = [["", "1", "2"], ["", "Cap", "Mug"], ["", "Red", "Blue"], ["", "A"], ["", "5", "ask"]]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(st.lists(st.tuples(*map(st.sampled_from, CHOICES)), min_size=1, max_size=8))
def test_every_row_is_a_variant_with_an_id_of_its_own_or_a_reject(shop, rows):
    text = "id,title,color,sku,price,brand\n" + "".join(",".join(row) + ",B\n" for row in rows)
    read = shop("catalog", "a.csv", text)
    assert len(read.variants) + len(read.rejects) == len(rows)


def test_a_mapped_price_is_not_overridden_by_a_sale_price(shop):
    text = "id,title,retail_price,discounted_price\n1,Cap,9.99,3.79\n"
    assert shop("catalog", "a.csv", text).each("price_minor") == {"1": (379,)}
    mapped = shop("catalog", "a.csv", text, mapping={"price": "retail_price"})
    assert mapped.each("price_minor") == {"1": (999,)}


def test_images_given_as_objects_keep_only_their_links(shop):
    text = '{"id": 1, "title": "Cap", "images": [{"src": "https://img.example/1.jpg", "w": 8}]}'
    assert shop("catalog", "a.jsonl", text).products["1"].images == ("https://img.example/1.jpg",)
