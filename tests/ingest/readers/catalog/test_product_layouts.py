from pathlib import Path

import pytest

from shopcorpus.errors import InputError
from shopcorpus.ingest.reader import ReadOptions
from shopcorpus.ingest.readers.catalog.assembly import Listing
from shopcorpus.ingest.readers.catalog.storefronts import Storefront
from shopcorpus.ingest.readers.layouts import layouts, parsed
from shopcorpus.ingest.source import Source

SQUARESPACE = "Product ID [Non Editable],Title,Option Name 1,Option Value 1,Price\n"
PRODUCT_LIST = (
    '"Product ID";Image;Name;Reference;Category;"Price (tax excl.)";"Price (tax incl.)";Quantity;'
    "Status;Position\n1;;Cap;C;Hats;10.000000;12.00;5;{};\n2;;Mug;M;Cups;5.000000;6.00;0;{};\n"
)


def unpublished(read):
    return [product.title for product in read.products.values() if not product.published]


@pytest.mark.parametrize("name", sorted(layouts("catalog").keys() - {"google-merchant"}))
def test_a_layout_names_only_fields_that_exist(name):
    assert [
        field for field in layouts("catalog")[name].columns if not hasattr(Listing, field)
    ] == []


def test_bigcommerces_variants_take_what_they_lack_from_the_product_above(shop):
    read = shop("catalog", "bigcommerce")
    assert read.each("sku", "options", "price_minor", "stock", "available") == {
        "11/s/ash": ("LA-1", {"size": "S", "color": "Ash"}, 2800, 4, True),
        "11/l/moss": ("LA-2", {"size": "L", "color": "Moss"}, 3600, 0, False),
        "12": ("CC", {}, 1200, None, True),
        "14/small": ("RB-1", {"size": "Small"}, 2000, 3, True),
    }
    apron = read.products["11"]
    assert apron.images == ("https://img.example/apron.jpg?c=1", "https://img.example/moss.jpg")
    assert (apron.attributes, apron.categories) == ({"care": "Cold wash"}, ())
    assert (unpublished(read), read.rejects) == (["Reed Basket"], [])


def test_bigcommerces_rules_change_prices_and_stop_sales(shop):
    read = shop("catalog", "bigcommerce-legacy")
    assert read.each("price_minor", "stock", "available") == {
        "11/s/ash": (3200, 4, True),
        "11/l/moss": (3520, 0, False),
        "11/xl/ash": (3900, 2, True),
        "11/xs/ash": (3000, 2, False),
        "11/l/rust": (3520, 1, True),
        "12": (1500, 5, False),
    }
    apron = read.products["11"]
    assert (apron.categories, apron.brand) == (("Home > Kitchen", "Gifts/Sets"), "Tarn")
    assert apron.attributes == {"care": "Cold wash", "cloth": "Linen, washed"}
    assert (apron.images, apron.updated_at.day) == (("a/apron.jpg", "a/back.jpg"), 14)
    assert (unpublished(read), read.rejects) == (["Reed Basket"], [])


def test_variants_below_a_broken_row_do_not_join_the_product_before_it(shop):
    text = (
        "Item,ID,Name,Options,Inventory Tracking,Price\nProduct,1,Cap,,none,5\n"
        "Product,2,Mug, tall,,none,7\nVariant,3,,Type=Radio|Name=Size|Value=S,,\n"
    )
    read = shop("catalog", "a.csv", text)
    assert (list(read.variants), [line for line, _ in read.rejects]) == (["1"], [3, 4])


def test_squarespace_has_a_sale_only_where_it_says_so(shop):
    read = shop("catalog", "squarespace")
    assert read.each("options", "price_minor", "stock", "available") == {
        "v1": ({"color": "Ash", "size": "S"}, 3200, 4, True),
        "v2": ({"color": "Moss", "size": "L"}, 2500, 0, False),
        "v3": ({}, 1200, None, True),
        "v4": ({}, 2000, 3, True),
    }
    apron = read.products["p1"]
    assert (apron.categories, len(apron.images)) == (("home > kitchen", "gifts"), 2)
    assert (unpublished(read), read.rejects) == (["Reed Basket"], [])


def test_squarespaces_import_file_needs_no_ids(shop):
    read = shop("catalog", "a.csv", SQUARESPACE + ",Cap,Size,S,5\n,,Size,L,6\n,Mug,,,7\n")
    assert [(p.title, len(p.variants)) for p in read.products.values()] == [("Cap", 2), ("Mug", 1)]


def test_a_variant_that_was_moved_below_a_product_without_options_is_rejected(shop):
    read = shop("catalog", "a.csv", SQUARESPACE + "p1,Cap,Size,S,5\np2,Mug,,,7\n,,Size,L,6\n")
    assert (list(read.variants), [line for line, _ in read.rejects]) == (["p1/s", "p2"], [4])


def test_prestashops_combinations_join_their_products(shop):
    read = shop("catalog", "prestashop")
    assert read.each("sku", "options", "price_minor", "stock", "available") == {
        "1": ("ST", {}, 950, 40, True),
        "2": ("CC", {}, 1000, 0, True),
        "3/ash/0-8-m": ("LA-1", {"color": "Ash", "length": "0,8 m"}, 2520, 4, True),
        "3/moss/1-m": ("LA-2", {"color": "Moss", "length": "1 m"}, 3600, 0, False),
        "4": ("RB", {}, 2000, 5, False),
    }
    tea = read.products["1"]
    assert tea.attributes == {"origin": "Fujian", "brew": "3,5 minutes"}
    assert tea.images == ("https://img.example/w_9,h_9/tea.jpg", "https://img.example/tin.jpg")
    assert (tea.categories, read.products["3"].categories) == (("Tea", "Gifts"), ())
    assert (unpublished(read), read.rejects) == (["Clay Cup", "Reed Basket"], [])


def test_combinations_alone_are_rejected(shop):
    read = shop("catalog", "prestashop/combinations.csv")
    assert [("Ingest them together" in reason) for _, reason in read.rejects] == [True, True]


def test_prestashops_price_has_tax_where_the_file_has_it_and_so_has_a_surcharge(shop, tmp_path):
    (tmp_path / "b.csv").write_text(
        "Product ID*;Attribute (Name:Type:Position)*;Value (Value:Position)*;Impact on price\n"
        "1;Size:select:0;L:0;5\n"
    )
    shop("catalog", "a.csv", PRODUCT_LIST.format(1, 1))
    assert shop("catalog", tmp_path).each("price_minor") == {"1/l": (1800,), "2": (600,)}


def test_prestashops_status_is_not_believed_where_it_only_says_sold_out(shop):
    assert unpublished(shop("catalog", "a.csv", PRODUCT_LIST.format(0, 1))) == []
    assert unpublished(shop("catalog", "a.csv", PRODUCT_LIST.format(1, 0))) == ["Mug"]


def test_an_etsy_listing_has_a_variant_for_each_choice(shop):
    apron, blue, green = shop("catalog", "etsy").products.values()
    assert [(*v.options.values(), v.price_minor, v.currency, v.sku) for v in apron.variants] == [
        (color, length, 3200, "GBP", "") for color in ("Ash", "Moss") for length in ('30"', '36"')
    ]
    assert (apron.tags, apron.images) == (("linen apron", "gift"), ("https://img.example/a.jpg",))
    assert apron.attributes == {"material": "linen, cotton"}
    assert (blue.variants[0].sku, green.variants[0].sku) == ("CC-1", "CC-2")


@pytest.mark.parametrize(
    "header",
    [
        "TITRE,PRIX,CODE_DEVISE,QUANTITÉ,NOM VARIATION 1,VALEURS VARIATION 1",
        "TITEL,PREIS,WÄHRUNGSCODE,STÜCKZAHL,VARIATIONSNAME 1,VARIATIONSWERT 1",
    ],
)
def test_etsys_french_and_german_headers_are_read(shop, header):
    read = shop("catalog", "a.csv", header + '\nCap,5,EUR,3,Diam&egrave;tre,"S,L"\n')
    assert list(read.each("options", "price_minor", "currency", "stock").values()) == [
        ({"diamètre": size}, 500, "EUR", 3) for size in "SL"
    ]


def test_prestashops_french_headers_are_read(shop):
    text = (
        '"Product ID";Image;Nom;Référence;Catégorie;"Montant HT";"Montant TTC";Quantité\n'
        "20;;Carnet;C;Papeterie;12.900000;15,48\xa0€;7\n"
    )
    read = shop("catalog", "a.csv", text)
    assert read.each("price_minor", "currency", "stock") == {"20": (1548, "EUR", 7)}


@pytest.mark.parametrize(
    "header",
    [
        "Product ID;Nombre;Referencia;Precio (imp. excl.);Cantidad",
        "TITOLO;DESCRIZIONE;PREZZO;CODICE_VALUTA;QUANTITÀ",
    ],
)
def test_headers_in_other_languages_are_not_claimed(shop, header):
    with pytest.raises(InputError, match="--map"):
        shop("catalog", "a.csv", header + "\n1;Gorra;5;6;7\n")


def test_a_yen_sign_follows_the_file(shop):
    text = 'sku,title,price\nA1,レインジャケット,"¥14,800"\nA2,登山靴,"¥9,800"\nA3,寝袋,12000円\n'
    assert list(shop("catalog", "a.csv", text).each("price_minor", "currency").values()) == [
        (14800, "JPY"),
        (9800, "JPY"),
        (12000, "JPY"),
    ]


def test_a_child_with_no_price_has_its_parents(shop):
    text = "id,parent id,title,color,price\n1,,Cap,,5\n2,1,,Red,\n3,1,,Blue,6\n"
    assert shop("catalog", "a.csv", text).each("price_minor") == {"2": (500,), "3": (600,)}


def test_the_manuals_entry_reads_a_storefront(tmp_path):
    manual = Path(__file__).parents[4] / "docs/catalog.md"
    [layout] = parsed(manual.read_text().split("```toml")[1].split("```")[0]).values()
    (tmp_path / "a.csv").write_text(
        "Article,Name,Shelf price,Option 1 name,Option 1 value,On hand\n"
        "7,Cap,5,Size,S,0\n7,,6,,L,Unlimited\n"
    )
    reader, source = Storefront.reader(layout), Source(tmp_path / "a.csv")
    [cap] = reader.read([source], ReadOptions())
    assert reader.detect(source)
    assert [(v.source_id, v.available) for v in cap.variants] == [("7/s", False), ("7/l", True)]
