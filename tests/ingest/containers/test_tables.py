import csv
import io
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shopcorpus.ingest.containers import delimited
from shopcorpus.ingest.source import Source

CLEAN = 'sku,title,price\n00123,"Mug, blue",12.50\nA7,Pot,30\n'
ROWS = [
    {"sku": "00123", "title": "Mug, blue", "price": "12.50"},
    {"sku": "A7", "title": "Pot", "price": "30"},
]


@pytest.fixture
def read(tmp_path):
    def read(text, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(text.encode(errors="surrogateescape"))
        items = list(Source(path).rows())
        return [i.value for i in items if not i.error], [i.line for i in items if i.error]

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \n"),
        CLEAN.replace("sku,title,price", " SKU ,Title,PRICE"),
        CLEAN.replace("A7", "Ａ７").replace(", blue", ",\xa0blue"),
        'sku,title,price\n00123,"Mug, blue",12.50,\nA7,Pot,30,\n',
        CLEAN + ",,\n\n  \n",
        "Stock report,,\n,,\n" + CLEAN,
        "Exported,2025-03-01\nShop,Kettle\n" + CLEAN,
        "# Exported: 1 March, by Ann, for review\n" + CLEAN,
        "Details,,Values\n" + CLEAN,
        CLEAN.replace("A7", "\ufeffsku,title,price\nA7"),
        "```csv\n" + CLEAN + "```\n",
        'sku, title, price\n00123, "Mug, blue", 12.50\nA7, Pot, 30',
        "sku;title;price\n00123;Mug, blue;12.50\nA7;Pot;30",
        "sku\ttitle\tprice\n00123\tMug, blue\t12.50\nA7\tPot\t30",
        "sku|title|price\n00123|Mug, blue|12.50\nA7|Pot|30",
        "sep=^\nsku^title^price\n00123^Mug, blue^12.50\nA7^Pot^30",
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(read, text):
    assert read(text) == (ROWS, [])


@pytest.mark.parametrize(
    "bad", ['B1,"Lid,4', "B1,Lid, large,4", "B1,Lid, large,", "B1,1,299,", "oops", "Total,,42.50"]
)
@pytest.mark.parametrize("position", [1, 2, 3])
def test_a_bad_row_costs_only_itself(read, bad, position):
    lines = CLEAN.splitlines()
    assert read("\n".join([*lines[:position], bad, *lines[position:]])) == (ROWS, [position + 1])


@pytest.mark.parametrize("first", ["Is it in stock?", "Hi, is it in stock?"])
def test_a_comma_does_not_cut_a_text_that_empty_cells_follow(read, first):
    rows, errors = read(f"id,sender,text,name\n1,visitor,{first},\n1,operator,Yes, in green.,\n")
    assert (len(rows), errors) == ((0, [2, 3]) if "," in first else (1, [3]))


def test_a_table_without_a_header_has_a_width_too(tmp_path):
    (path := tmp_path / "chat.csv").write_text("1,visitor,Hi\n1,operator,Yes, in green.\n")
    assert [bool(item.error) for item in Source(path).cells()] == [False, True]


def test_a_spreadsheets_own_words_for_true_and_false_are_read_where_a_column_has_no_others(read):
    rows, _ = read("text;public\nHallo;WAHR\nFALSCH;FALSCH\n")
    assert rows == [{"text": "Hallo", "public": "TRUE"}, {"text": "FALSCH", "public": "FALSE"}]


def test_a_header_of_two_is_found_above_a_row_with_unquoted_commas(read):
    rows, errors = read("question,answer\nHow long?,Two days, mostly, yes\nCost?,Free\n")
    assert (rows, errors) == ([{"question": "Cost?", "answer": "Free"}], [2])


def test_quotes_in_an_unquoted_tsv_are_text(read):
    rows, errors = read('id\ttext\n1\t"Great" mug\n2\t"it said\n3\t12" pan\n', "table.tsv")
    assert ([row["text"] for row in rows], errors) == (['"Great" mug', '"it said', '12" pan'], [])


def test_a_row_past_the_limit_is_one_reject(read):
    assert read(CLEAN.replace("A7", "B1," + "x" * 17 * 2**20 + ",4\nA7")) == (ROWS, [3])


@given(
    st.lists(st.lists(st.text('ab,;\t"\n', min_size=1), min_size=2, max_size=2), min_size=1),
    st.sampled_from(",;\t|"),
)
def test_whatever_csv_writes_is_read_back(rows, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator="\n").writerows(rows)
    file.seek(0)
    assert [item.value for item in delimited.cells(file, separator, "")] == rows


def test_a_workbook_reads_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Stock report"], [], ["SKU", "Price", "Added", "Seen", "Live"]):
        book.active.append(row)
    seen = datetime.fromisoformat("2025-03-04T09:30")
    book.active.append([123, 0.1 + 0.2, date(2025, 3, 4), seen, True])
    book.active["A4"].number_format = "00000"
    book.save(tmp_path / "stock.xlsx")
    [row] = Source(tmp_path / "stock.xlsx").rows()
    assert row.line == 4
    assert list(row.value.values()) == ["00123", "0.3", "2025-03-04", "2025-03-04T09:30:00", "true"]


@pytest.mark.parametrize(
    ("form", "text"),
    [
        ("#,##0.00\\ [$€-407]", "12.5 €"),
        ('"£"#,##0.00', "12.5 £"),
        ("[$CHF] 0.00", "12.5 CHF"),
        ("[$R$-416] 0.00", "12.5 R$"),
        ("[$-409]0.00", "12.5"),
    ],
)
def test_a_price_keeps_the_currency_of_its_cells_format(tmp_path, form, text):
    book = openpyxl.Workbook()
    book.active.append(["sku", "price"])
    book.active.append(["A1", 12.5])
    book.active["B2"].number_format = form
    book.save(tmp_path / "prices.xlsx")
    assert [row.value["price"] for row in Source(tmp_path / "prices.xlsx").rows()] == [text]


def test_parquet_is_a_table_and_also_records_if_it_is_nested(tmp_path):
    flat, nested = tmp_path / "flat.parquet", tmp_path / "nested.parquet"
    pq.write_table(pa.table({"ID": [7.0, None], "price": [Decimal("1.50")] * 2}), flat)
    records = [{"id": "a", "messages": [{"text": "hi"}, {"text": "yes", "name": "bot"}]}]
    pq.write_table(pa.Table.from_pylist(records), nested)
    assert [row.value["id"] for row in Source(flat).rows()] == ["7", ""]
    assert (Source(flat).header(), Source(flat).peek()) == (["id", "price"], [])
    assert Source(nested).peek() == records
