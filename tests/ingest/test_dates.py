import json
from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shopcorpus.ingest.dates import parse_time
from shopcorpus.ingest.source import Source


@pytest.mark.parametrize(
    "value",
    [
        "2026-03-14T15:30:00Z",
        "2026-03-14 10:30:00 -0500",
        "2026/3/14 15:30",
        "14.03.2026 15:30",
        "14/03/26 15:30",
        "3/14/2026 3:30 PM",
        "March 14, 2026 at 8:30 am PDT",
        "14-Mar-2026 15:30",
        "Sat, 14 Mar 2026 15:30:00 GMT",
        "Sat Mar 14 2026 23:30:00 GMT+0800 (China Standard Time)",
        "2026年3月14日 下午3:30",
        "2026年03月14日15时30分",
        "20260314153000",
        "46095.645833333",
        "1773502200",
        1773502200000,
        datetime(2026, 3, 14, 15, 30, tzinfo=UTC),
    ],
)
def test_every_spelling_gives_the_same_moment(value):
    assert parse_time(value) == datetime(2026, 3, 14, 15, 30, tzinfo=UTC)


@pytest.mark.parametrize("value", [None, "", "  ", "0000-00-00 00:00:00"])
def test_an_empty_value_is_no_time(value):
    assert parse_time(value) is None


@pytest.mark.parametrize(
    "value", ["soon", "14:30", "March 14", "7", "31/02/2026", "1 May 2026 9:00 CST", "01/02/2026"]
)
def test_what_is_partial_impossible_or_ambiguous_is_named_with_the_fix(value):
    with pytest.raises(ValueError, match=f"'{value}'.*--date-order"):
        parse_time(value)


def test_the_option_settles_the_order_and_is_never_overruled():
    assert parse_time("01/02/2026", "dmy").date() == date(2026, 2, 1)
    assert parse_time("01/02/2026", "mdy").date() == date(2026, 1, 2)
    with pytest.raises(ValueError, match="13/02/2026"):
        parse_time("13/02/2026", "mdy")


@pytest.mark.parametrize("form", ["csv", "jsonl"])
@pytest.mark.parametrize(
    ("others", "text", "order"),
    [
        (["", "25/02/2026 09:00"], "hello", "dmy"),
        (["02/25/2026"], "25/02/2026", "mdy"),
        (["25/02/2026", "02/25/2026"], "hello", None),
        (["03/02/2026"], "25/02/2026", None),
    ],
)
def test_a_files_other_dates_settle_the_order_but_no_text_does(tmp_path, form, others, text, order):
    rows = [*((time, "hello") for time in others), ("01/02/2026", text)]
    lines = {
        "csv": ["time,text", *map(",".join, rows)],
        "jsonl": [json.dumps({"messages": [{"time": time, "text": t}]}) for time, t in rows],
    }
    (path := tmp_path / f"chats.{form}").write_text("\n".join(lines[form]))
    assert Source(path).date_order() == order


def test_the_file_is_asked_only_about_a_date_in_doubt():
    assert parse_time("01/02/2026", lambda: "dmy").date() == date(2026, 2, 1)
    assert parse_time("02/25/2026", pytest.fail).date() == date(2026, 2, 25)


@given(st.text("0123456789/.-:+ TZapm年月日", max_size=24))
def test_any_text_is_a_time_in_utc_or_a_value_error(text):
    try:
        time = parse_time(text)
    except ValueError:
        return
    assert time is None or time.tzinfo is UTC
