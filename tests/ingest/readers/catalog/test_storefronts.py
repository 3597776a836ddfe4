import json

import pytest

from shopcorpus.errors import InputError

SHOPIFY = "Handle,Title,Option1 Name,Option1 Value,Variant Price\n"
FEED = '<rss xmlns:g="http://base.google.com/ns/1.0"><channel>{}</channel></rss>'


@pytest.mark.parametrize(
    ("path", "products", "variants"),
    [
        ("shopify", 60 + 4, 66 + 4),
        ("magento", 147, 1847),
        ("woocommerce", 15, 22),
        ("tau2_retail/db.json", 50, 591),
        ("ecom_bench", 52, 52),
    ],
)
def test_public_samples_are_read_whole(shop, data, path, products, variants):
    read = shop("catalog", data / path)
    assert (len(read.products), len(read.variants), read.rejects) == (products, variants, [])


def test_shopify_sells_what_is_in_stock_untracked_or_oversold(shop):
    assert shop("catalog", "shopify-csv").each("sku", "price_minor", "stock", "available") == {
        "wool-cap/sea-green/s": ("00123", 2450, 4, True),
        "wool-cap/sea-green/m": ("00123", 2450, 0, False),
        "wool-cap/rust/s": ("", 2600, 0, True),
        "wool-cap/rust/m": ("", 2600, None, True),
        "tin-mug": ("", 900, None, True),
        "oak-tray/small": ("T-1", 3000, 0, False),
        "oak-tray/large": ("T-2", 4200, 0, True),
    }


def test_shopify_products_keep_their_details(shop):
    products = shop("catalog", "shopify-csv").products
    cap = products["wool-cap"]
    assert (cap.description, cap.brand, cap.tags) == ("Warm & soft.", "Tarn", ("wool", "winter"))
    assert cap.images == ("https://img.example/cap1.jpg", "https://img.example/cap2.jpg")
    assert cap.variants[1].options == {"color": "Sea Green", "size": "M"}
    assert products["oak-tray"].categories == ("Trays", "Home & Garden > Kitchen")
    assert [name for name, product in products.items() if not product.published] == ["tin-mug"]


def test_shopify_rows_can_be_sorted_apart(shop):
    read = shop("catalog", "a.csv", SHOPIFY + "cap,,,M,5\nmug,Mug,,,7\ncap,Cap,Size,S,9\n")
    assert read.each("options") == {
        "cap/m": ({"size": "M"},),
        "cap/s": ({"size": "S"},),
        "mug": ({},),
    }


def test_a_bad_or_repeated_variant_costs_only_its_own_row(shop):
    read = shop("catalog", "a.csv", SHOPIFY + "cap,Cap,Size,S,ask\ncap,,,M,5\ncap,,,m,6\n,,,L,5\n")
    assert read.each("price_minor") == {"cap/m": (500,)}
    assert [line for line, _ in read.rejects] == [2, 4, 5]
    assert "already on line 3" in read.rejects[1][1]


def test_values_with_one_slug_get_two_ids(shop):
    read = shop("catalog", "a.csv", SHOPIFY + "nut,Nut,Size,1/2,5\nnut,,,1-2,6\n")
    assert (len(read.variants), read.rejects) == (2, [])


def test_shopifys_api_is_read_as_rest_graphql_and_bulk(shop):
    read = shop("catalog", "shopify-api")
    assert read.each("options", "price_minor", "currency", "stock", "available") == {
        "711": ({"color": "Rust"}, 2600, "USD", 0, False),
        "712": ({"color": "Moss"}, 2450, "USD", None, True),
        "721": ({"size": "Small"}, 3000, "USD", 0, True),
        "722": ({"size": "Large"}, 4200, "EUR", None, False),
        "731": ({}, 900, "USD", None, True),
        "741": ({}, 500, "USD", None, True),
    }
    assert read.products["73"].variants[0].source_id == "731"
    assert read.products["72"].images == ("https://img.example/tray.jpg",)
    assert [name for name, product in read.products.items() if not product.published] == ["71"]


def test_a_last_page_that_has_a_next_page_is_warned_of(shop, caplog):
    product = {"id": "gid://shopify/Product/1", "title": "Cap", "variants": {"nodes": [{}]}}
    page = {"data": {"products": {"nodes": [product], "pageInfo": {"hasNextPage": True}}}}
    assert list(shop("catalog", "a.json", json.dumps(page)).products) == ["1"]
    assert "next page" in caplog.text


def test_woocommerce_variations_join_their_parent(shop):
    read = shop("catalog", "woocommerce")
    assert read.each("options", "price_minor", "stock", "available") == {
        "11": ({}, 900, None, True),
        "12": ({"color": "Sand", "size": "S, L"}, 2800, 3, True),
        "13": ({"color": "Slate", "size": "L"}, 3500, 0, True),
        "14": ({"color": "Moss", "size": "L"}, 3500, 5, False),
    }
    apron, mug = read.products["10"], read.products["11"]
    assert apron.categories == ("Home > Kitchen", "Pots, Pans & More")
    assert apron.description == "Washed linen.\nTwo pockets."
    assert (mug.attributes, mug.published) == ({"material": "Tin"}, False)


def test_a_woocommerce_variation_without_its_parent_is_rejected(shop):
    text = (
        "Type,SKU,Name,Regular price,Parent\nvariable,a,Cap,,\nvariation,a1,,5,a\nvariation,,,5,b\n"
    )
    read = shop("catalog", "a.csv", text)
    assert list(read.variants) == ["a1"]
    assert read.rejects == [(4, "the variation's parent is not in the file. Export them together")]


def test_a_magento_parent_has_its_childrens_stock(shop):
    read = shop("catalog", "magento")
    assert read.each("options", "price_minor", "stock", "available") == {
        "FL-S": ({"size": "S"}, 4800, 7, True),
        "FL-M": ({"size": "M"}, 6000, 0, False),
        "FL-L": ({"size": "L"}, 6000, 0, True),
        "FL-XL": ({"size": "XL"}, 6000, None, True),
        "FL-XXL": ({"size": "XXL"}, 6000, 9, False),
        "00123": ({}, 900, 3, False),
    }
    fleece = read.products["FL"]
    assert (fleece.brand, fleece.categories, fleece.published) == ("Tarn", ("Men > Tops",), True)
    assert fleece.attributes == {"care": "Cold wash, dry flat", "material": "Wool, Nylon"}


def test_attributes_lose_their_html_entities(shop):
    text = (
        "sku,store_view_code,product_type,name,price,additional_attributes\n"
        'A,,simple,Cap,5,"material=Lycra&reg;,style=&frac14; zip,trim=R&D < 5"\n'
    )
    attributes = shop("catalog", "a.csv", text).products["A"].attributes
    assert attributes == {"material": "Lycra®", "style": "¼ zip", "trim": "R&D < 5"}


def test_magento_store_views_shared_children_and_missing_children(shop):
    text = (
        "sku,store_view_code,product_type,name,price,configurable_variations\n"
        "A,de,configurable,Mütze,,\n"
        'A,,configurable,Cap,,"sku=X,size=S|sku=GONE,size=M"\n'
        'B,,configurable,Hat,,"sku=X,size=S"\n'
        "X,,simple,Cap-S,5,\n"
    )
    read = shop("catalog", "a.csv", text)
    assert (read.products["A"].title, list(read.variants)) == ("Cap", ["X", "B/X"])
    assert [line for line, _ in read.rejects] == [2, 3]


def test_google_feeds_group_items_and_sell_preorders_and_backorders(shop):
    read = shop("catalog", "google-merchant")
    assert read.formats == ["google-merchant"]
    assert read.each("options", "price_minor", "currency", "available") == {
        "CAP-R": ({"color": "Rust"}, 2100, "EUR", True),
        "CAP-M": ({"color": "Moss"}, 2600, "EUR", False),
        "00123": ({}, 900, "EUR", True),
        "TRAY-S": ({"size": "Small"}, 3000, "USD", True),
        "TRAY-L": ({"size": "Large"}, 4200, "USD", False),
    }
    cap = read.products["CAP"]
    assert (cap.title, cap.categories, len(cap.images)) == ("Wool Cap", ("Clothing > Hats",), 3)


def test_in_an_atom_feed_googles_id_wins(shop):
    text = (
        '\n<?xml version="1.0"?><feed xmlns="http://www.w3.org/2005/Atom" '
        'xmlns:g="http://base.google.com/ns/1.0"><entry><id>urn:1</id><g:id>7</g:id>'
        "<title>Cap</title><summary>Warm</summary></entry></feed>"
    )
    assert shop("catalog", "a.xml", text).products["7"].description == "Warm"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<!DOCTYPE rss [<!ENTITY a "aaaa">]>' + FEED.format("&a;"), "declares XML entities"),
        (FEED.format("<a>" * 200), "nested over 100"),
        (FEED.format("<item>"), "not valid XML.*line 1"),
    ],
)
def test_a_feed_with_entities_or_broken_xml_is_refused(shop, text, cause):
    with pytest.raises(InputError, match=cause):
        shop("catalog", "a.xml", text)


def test_tau2_keeps_its_ids(shop):
    assert shop("catalog", "tau2").each("options", "price_minor", "available") == {
        "0071": ({"color": "white"}, 4110, True),
        "0072": ({"color": "black"}, 4335, False),
    }


def test_ecom_bench_keeps_its_service_notes(shop):
    read = shop("catalog", "ecom-bench")
    assert read.each("price_minor", "currency", "available") == {
        "3001": (12990, "CNY", True),
        "3002": (5900, "CNY", False),
    }
    assert read.products["3001"].attributes == {
        "维修说明": "整机保修一年。",
        "常见故障": "E1：不加热：检查底座是否放平。",
    }


def test_woocommerce_options_keep_their_order_whatever_that_of_the_columns(shop):
    rows = [
        "Type,SKU,Name,Regular price,Parent,Attribute 1 name,Attribute 1 value(s),"
        "Attribute 2 name,Attribute 2 value(s)",
        "variable,a,Cap,,,Size,S,Color,Red",
        "variation,,,5,a,Size,S,Color,Red",
    ]
    text = "".join(",".join(row.split(",")[::-1]) + "\n" for row in rows)
    assert list(shop("catalog", "a.csv", text).variants) == ["a/s/red"]


@pytest.mark.parametrize(
    "header",
    [
        "ID,Typ,Name,Veröffentlicht,Vorrätig?,Bestand,Angebotspreis,Regulärer Preis,"
        '"Datum, an dem Angebotspreis endet",Übergeordnetes Produkt,'
        "Attribut 1 Name,Attribut 1 Wert(e)",
        "ID,Type,Nom,Publié,En stock ?,Stock,Tarif promo,Tarif régulier,"
        "Date de fin de promo,Parent,Nom de l’attribut 1,Valeur(s) de l’attribut 1 ",
        "ID,Tipo,Nombre,Publicado,¿En inventario?,Inventario,Precio rebajado,Precio normal,"
        "Día en que termina el precio rebajado,Superior,"
        "Nombre del atributo 1,Valor(es) del atributo 1",
    ],
)
def test_woocommerce_is_read_in_other_languages(shop, header):
    rows = (
        '1,variable,Cap,-1,1,,,,,,Size,"S, L"\n'
        "2,variation,Cap,1,1,4,7,9,,id:1,Size,S\n"
        "3,variation,Cap,1,0,,7,9,2020-01-31,id:1,Size,L\n"
    )
    read = shop("catalog", "a.csv", f"{header}\n{rows}")
    assert not read.products["1"].published
    assert read.each("options", "price_minor", "stock", "available") == {
        "2": ({"size": "S"}, 700, 4, True),
        "3": ({"size": "L"}, 900, None, False),
    }


def test_metas_feed_has_a_row_of_notes_above_its_header(shop):
    notes = ",".join(["# Required | What it is"] * 5)
    text = f"{notes}\nid,title,availability,price,link\n7,Cap,in stock,5.00 EUR,x\n"
    assert shop("catalog", "a.csv", text).each("price_minor", "currency") == {"7": (500, "EUR")}
