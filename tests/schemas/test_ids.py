from collections import Counter

import pytest
from msgspec.structs import replace

from shopcorpus.schemas.catalog import Document
from shopcorpus.schemas.ids import seeded, split_of, stable_id
from shopcorpus.schemas.money import format_money


def test_a_key_is_hashed_as_its_parts_not_as_their_concatenation():
    assert stable_id("ab", "c") != stable_id("a", "bc")


def test_neighbouring_seeds_share_no_stream():
    draws = [{seeded(seed, index).random() for index in range(100)} for seed in (0, 1)]
    assert not draws[0] & draws[1]


def test_splits_take_eighty_ten_and_ten_percent():
    counts = Counter(split_of(f"c{number}") for number in range(20_000))
    shares = {split: count / 20_000 for split, count in counts.items()}
    assert shares == pytest.approx({"train": 0.8, "validation": 0.1, "test": 0.1}, abs=0.01)


def test_a_content_hash_follows_the_content_and_not_the_place():
    row = Document(id="a", source="a.md", line=1, title="Returns", text="30 days")
    assert replace(row, source="b.md", line=9).content_hash() == row.content_hash()
    assert replace(row, text="14 days").content_hash() != row.content_hash()


@pytest.mark.parametrize(
    ("minor", "currency", "text"),
    [
        (1250, "USD", "$12.50"),
        (-5, "EUR", "-€0.05"),
        (1200, "JPY", "1200 JPY"),
        (1, "KWD", "0.001 KWD"),
    ],
)
def test_money_uses_its_currencys_decimals(minor, currency, text):
    assert format_money(minor, currency) == text
