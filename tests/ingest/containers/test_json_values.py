import io
import json
from unicodedata import normalize

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shopcorpus.ingest.containers import json_values

RECORDS = [{"id": n, "messages": [{"text": f"hello {n}"}]} for n in range(3)]
LINES = [json.dumps(record) for record in RECORDS]
TEXT = st.text().map(lambda text: normalize("NFC", text))
LAYOUTS = {
    "lines": lambda records: "\n".join(map(json.dumps, records)),
    "minified": lambda records: json.dumps(records, separators=(",", ":")),
    "indented": lambda records: json.dumps(records, indent=2),
    "one a line": lambda records: "[\n" + ",\n".join(map(json.dumps, records)) + "\n]",
    "run of objects": lambda records: "\n".join(json.dumps(r, indent=2) for r in records),
}


def read(text, by_line=False):
    items = list(json_values.records(io.StringIO(text), by_line, "bad bytes"))
    return [i.value for i in items if not i.error], [(i.line, i.error) for i in items if i.error]


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@given(st.lists(st.dictionaries(st.text(), TEXT | st.integers() | st.none()), min_size=1))
def test_any_layout_gives_the_same_records_wherever_the_window_ends(layout, records):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_values, "_WINDOW", 7)
        assert read(layout(records)) == (records, [])


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("broken", range(3))
@pytest.mark.parametrize("fault", ["oops", '"open', '"a" "b"'])
def test_a_broken_record_costs_only_itself(layout, broken, fault):
    values, errors = read(layout(RECORDS).replace(f'"hello {broken}"', fault))
    assert values == RECORDS[:broken] + RECORDS[broken + 1 :]
    assert len(errors) == 1


@pytest.mark.parametrize(
    "bad",
    [
        "not json",
        "[INFO] started",
        '{"id": [',
        '"text": "cut"}]}',
        "}",
        "[",
        '[{"id": 1',
        '{"a": "\\ud83d"}',
    ],
)
@pytest.mark.parametrize("position", range(4))
def test_each_bad_line_is_one_reject_with_its_number(bad, position):
    values, errors = read("\n".join([*LINES[:position], bad, bad, *LINES[position:]]), by_line=True)
    assert values == RECORDS
    assert [line for line, _ in errors] == [position + 1, position + 2]


@pytest.mark.parametrize(
    "text",
    [
        "// exported today\n" + json.dumps(RECORDS, indent=1),
        "```json\n" + "\n".join(LINES) + "\n```",
        "[" + ",".join(LINES) + ",]",
        ",\n".join(LINES),
        "\ufeff".join(LINES),
        json.dumps(RECORDS[:1]) + "\n" + json.dumps(RECORDS[1:]),
    ],
)
def test_what_people_leave_between_records_is_passed_over(text):
    assert read(text) == (RECORDS, [])


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_may_be_named_as_json_lines(layout):
    assert read(layout(RECORDS), by_line=True) == (RECORDS, [])


def test_lines_that_are_arrays_stay_whole():
    assert read("\n".join([json.dumps(RECORDS)] * 2), by_line=True) == ([RECORDS] * 2, [])


@pytest.mark.parametrize("escaped", [True, False])
def test_an_accent_is_joined_to_its_letter(escaped):
    line = json.dumps({"names": ["Zoe\u0308"]}, ensure_ascii=escaped)
    assert read(f"{line}\n{line}\n") == ([{"names": ["Zo\xeb"]}] * 2, [])


def test_nan_is_a_missing_value():
    assert read('{"rating": NaN}') == ([{"rating": None}], [])


def test_an_array_that_is_cut_short_keeps_its_records_and_says_so():
    values, [(_, error)] = read(json.dumps(RECORDS)[:-1])
    assert values == RECORDS
    assert "cut short" in error


@pytest.mark.parametrize("depth", [101, 100_000])
def test_deep_nesting_is_one_reject(depth):
    values, errors = read("\n".join(['{"a":' * depth + "1" + "}" * depth, *LINES]))
    assert values == RECORDS
    assert errors == [(1, "the record is nested deeper than the limit of 100 levels")]


def test_a_record_past_the_limit_is_one_reject():
    huge = json.dumps({"text": "x" * 40 * 2**20})
    values, errors = read("\n".join([huge, *LINES]), by_line=True)
    assert values == RECORDS
    assert errors == [(1, "the record is longer than the limit of 16 MB")]
