import pytest

from shopcorpus.errors import InputError
from shopcorpus.ingest.columns import Columns
from shopcorpus.ingest.source import Source

COLUMNS = Columns(
    names={"dialogue": ("ticket id",), "role": ("sender",), "text": ("body",), "customer": ()},
    required=("dialogue", "role", "text"),
)
BY_POSITION = {"dialogue": "1", "role": "2", "text": "3"}
ROWS = [
    {"dialogue": "7", "role": "customer", "text": "Hello"},
    {"dialogue": "7", "role": "agent", "text": "Hi"},
]


@pytest.fixture
def read(tmp_path):
    def read(text, mapping):
        (tmp_path / "export").write_text(text)
        return [item.value for item in COLUMNS.read(Source(tmp_path / "export"), mapping)]

    return read


@pytest.mark.parametrize(
    ("header", "mapping"),
    [
        ("Ticket_ID,Sender,BODY\n", {}),
        ("chat,Sender,Said\n", {"dialogue": "Chat", "text": "3"}),
        ("chat,who,said\n", BY_POSITION),
        ("", BY_POSITION),
    ],
)
def test_columns_are_found_by_known_name_by_map_or_by_position(read, header, mapping):
    assert read(header + "7,customer,Hello\n7,agent,Hi\n", mapping) == ROWS


@pytest.mark.parametrize("around", ["%s\n%s", '{"count": 2, "items": [%s, %s]}'])
def test_json_keys_are_columns_too(read, around):
    lines = (
        '{"ticketId": 7, "from": {"kind": "customer"}, "body": "Hello"}',
        '{"body": "Hi", "from": {"kind": "agent"}, "ticketId": 7}',
    )
    assert read(around % lines, {"role": "from.kind"}) == ROWS


def test_an_id_that_a_spreadsheet_rounded_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("ticket id,sender,body\n1.23457E+11,agent,Hi\n1E5,agent,Hi\n")
    items = COLUMNS.read(Source(tmp_path / "a.csv"), {})
    assert ["rounded" in item.error for item in items] == [True, False]


def test_the_message_lists_the_columns(read):
    with pytest.raises(InputError, match=r"1 `chat`, 2 `sender`, 3 `body`\."):
        read("chat,sender,body\n7,agent,Hi\n", {})


def test_the_first_row_of_a_headerless_table_is_never_printed(read):
    with pytest.raises(InputError, match="3 columns and, it seems, no header") as error:
        read("7,customer,I am Ann Lee\n7,agent,Hi\n", {})
    assert "ann" not in str(error.value).lower().replace("cannot", "")
