import pytest

from shopcorpus.ingest.readers.values import flag, identifier, label, parse_options, split


@pytest.mark.parametrize(
    ("cell", "expected"),
    [("'00123", "00123"), ('="00123"', "00123"), ("12.0", "12"), ("３１", "31"), ("NULL", "")],
)
def test_an_id_survives_spreadsheets_and_databases(cell, expected):
    assert identifier(cell) == expected


@pytest.mark.parametrize("cell", ["1.00113E+11", "#REF!"])
def test_an_id_that_a_spreadsheet_destroyed_is_refused(cell):
    with pytest.raises(ValueError, match="original export"):
        identifier(cell)


def test_yes_and_no_have_many_spellings_but_a_number_is_none():
    assert [flag(cell, False) for cell in ("TRUE", "1.0", "In_Stock", "ｙｅｓ", "有货")] == [
        True
    ] * 5
    assert [flag(cell, True) for cell in ("Sold out", "'-1", "−1", "0.0", "DENY")] == [False] * 5
    with pytest.raises(ValueError, match="'10'"):
        flag("10", True)


def test_a_label_loses_markup_and_control_characters_but_not_its_signs():
    assert label("\x1b[32m<b>Cre\u0300me</b>&nbsp;Cap\x00\n") == "Crème Cap"
    assert label("Nuts & Bolts <2 mm") == "Nuts & Bolts <2 mm"


def test_lists_and_options_come_as_text_or_json():
    assert split(r"a\, b, c,,c") == split('["a, b", "c"]') == ("a, b", "c")
    expected = {"color": "Red", "size": "M"}
    assert parse_options("COLOR: Red; Size=M") == expected
    assert parse_options('{"Color": "Red", "size": "M"}') == expected
