import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shopcorpus.ingest.prices import PriceColumn, infer_decimal, parse_count, parse_price


@pytest.mark.parametrize(
    ("value", "minor", "currency"),
    [
        ("$1,299.00", 129900, "USD"),
        ("$1,299", 129900, "USD"),
        ("1.299,00 €", 129900, "EUR"),
        ("1\u202f299,5\xa0€", 129950, "EUR"),
        ("15.00 USD", 1500, "USD"),
        ("$15.00 CAD", 1500, "CAD"),
        ("CHF 1'299.-", 129900, "CHF"),
        ("₹1,29,999", 12999900, "INR"),
        ("£5", 500, "GBP"),
        ("1299元", 129900, "CNY"),
        ("1,299 JPY", 1299, "JPY"),
        ("52.000000", 5200, "USD"),
        ("0.125", 13, "USD"),
        ("1.29950E+03", 129950, "USD"),
        (".99", 99, "USD"),
        (1.299, 130, "USD"),
        (0, 0, "USD"),
    ],
)
def test_prices_are_read_with_their_currency(value, minor, currency):
    assert parse_price(value, "USD") == (minor, currency)


def test_a_shared_sign_means_the_shops_own_currency():
    assert parse_price("¥1299", "JPY") == (1299, "JPY")
    assert parse_price("$5", "CAD") == (500, "CAD")
    assert parse_price("￥１２９９", "CNY") == (129900, "CNY")
    assert parse_price("Rs. 1,29,999", "INR") == (12999900, "INR")


@pytest.mark.parametrize(
    ("price", "others", "title", "currency"),
    [
        ("¥1299", ["500円"], "Jacket", "JPY"),
        ("¥1299", ["500 CNY"], "レインジャケット", "CNY"),
        ("¥1299", [], "レインジャケット 登山靴", "JPY"),
        ("¥1299", [], "羊毛帽 保温杯 雨衣 登山鞋 睡袋 围巾", "CNY"),
        ("Rs. 499", ["₹99"], "Kurta", "INR"),
        ("499 kr", [], "Regnjacka Vandringskängor Sovsäck", "SEK"),
        ("499 kr.", [], "Regnjakke Vandrestøvler Sovepose til børn", "DKK"),
        ("$5", ["C$7"], "Cap", "CAD"),
        ("$5", [], "Cap", "USD"),
    ],
)
def test_otherwise_the_files_prices_or_language_say_what_it_means(price, others, title, currency):
    column = PriceColumn(lambda: [price, *others], None, lambda: [title])
    assert column.parse(price, "EUR").currency == currency


@pytest.mark.parametrize(
    ("price", "others", "title"),
    [
        ("¥1299", [], "Jacket"),
        ("¥1299", [], "雨衣"),
        ("¥1299", ["5円", "5 RMB"], "レインジャケット"),
        ("Rs. 499", [], "A cotton shirt for the summer"),
        ("499 kr", [], "Jacket"),
        ("$499", [], "Chaqueta de lluvia para los niños, con capucha y bolsillos"),
    ],
)
def test_a_shared_sign_that_nothing_settles_is_asked_about(price, others, title):
    with pytest.raises(ValueError, match=r"can mean.*--currency"):
        PriceColumn(lambda: [price, *others], None, lambda: [title]).parse(price, "EUR")


@pytest.mark.parametrize("value", [None, "", " ", "N/A", "-", float("nan")])
def test_an_absent_price_is_none_and_not_zero(value):
    assert parse_price(value, "USD") is None


@pytest.mark.parametrize(
    "value", ["call us", "10-20", "-5", "(5.00)", "1.2.3", "12 34", "1e9", "5 each", "9" * 30]
)
def test_what_is_no_price_is_named(value):
    with pytest.raises(ValueError, match=re.escape(value)):
        parse_price(value, "USD")


def test_an_ambiguous_price_is_settled_by_the_option_or_the_column_or_not_at_all():
    assert parse_price("1.299", "EUR", ",").minor == 129900
    assert PriceColumn(lambda: ["1.299", "12,50"], None).parse("1.299", "EUR").minor == 129900
    assert PriceColumn(lambda: ["1.299", "12.50"], None).parse("1.299", "EUR").minor == 130
    assert infer_decimal(["12,50", "12.50"]) is None
    with pytest.raises(ValueError, match=r"'1\.299'.*--decimal"):
        PriceColumn(lambda: ["1.299", "15"], None).parse("1.299", "EUR")


@pytest.mark.parametrize(
    ("value", "count"), [("100.0000", 100), ("'-3", -3), ("1 200", 1200), ("(2)", -2)]
)
def test_quantities_are_whole_numbers(value, count):
    assert parse_count(value) == count


@given(st.integers(0, 10**11), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_amount_survives_any_locale(minor, marks):
    text = f"{minor // 100:,}.{minor % 100:02}".translate(str.maketrans(",.", marks))
    assert parse_price(f"{text} €", "USD") == (minor, "EUR")
