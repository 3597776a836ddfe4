import io
import json
from unicodedata import normalize

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shopcorpus.ingest.containers import json_values, window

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
        patch.setattr(window, "_SIZE", 7)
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


TRACES = [{"id": n, "text": "x" * 100} for n in range(40)]


@pytest.fixture
def small_limit(monkeypatch):
    monkeypatch.setattr(json_values, "MAX_RECORD", 1000)
    monkeypatch.setattr(window, "_SIZE", 100)


@pytest.mark.parametrize("indent", [None, 2])
def test_a_long_wrapped_list_comes_as_pages(small_limit, indent):
    whole = {"shop": "a", "users": [{"id": 1}], "data": TRACES, "next_page": None}
    pages, errors = read(json.dumps(whole, indent=indent))
    assert not errors
    assert pages[0] == {"shop": "a", "users": [{"id": 1}], "data": TRACES[:1]}
    assert pages[1:-1] == [{"shop": "a", "data": [trace]} for trace in TRACES[1:-1]]
    assert pages[-1] == {"shop": "a", "data": TRACES[-1:], "next_page": None}


def test_a_long_list_is_found_at_any_depth(small_limit):
    def export(*groups):
        return {"resourceSpans": [{"resource": r, "scopeSpans": [{"spans": s}]} for r, s in groups]}

    pages, errors = read(json.dumps(export(("a", TRACES), ("b", TRACES[:2]))))
    assert pages == [*(export(("a", [trace])) for trace in TRACES), export(("b", TRACES[:2]))]
    assert not errors


def test_a_long_object_without_a_long_list_stays_whole(small_limit):
    database = {"products": {str(trace["id"]): trace for trace in TRACES}, "users": {}}
    assert read(json.dumps(database)) == ([database], [])


def test_a_long_object_can_be_asked_for_whole(small_limit):
    file = io.StringIO(json.dumps({"data": TRACES}))
    assert [item.value for item in json_values.records(file, False, "", True)] == [{"data": TRACES}]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("broken", [20, 39])
def test_a_broken_element_of_a_long_list_costs_only_itself(small_limit, indent, broken):
    text = json.dumps({"data": TRACES}, indent=indent).replace(f": {broken},", ": oops,")
    pages, errors = read(text)
    assert [page["data"][0] for page in pages] == TRACES[:broken] + TRACES[broken + 1 :]
    assert [line for line, _ in errors] == [3 + 4 * broken if indent else 1]


@pytest.mark.parametrize("missing", [1, 2, 50])
def test_a_long_list_that_is_cut_short_keeps_its_records_and_says_so(small_limit, missing):
    pages, errors = read(json.dumps({"data": TRACES})[:-missing])
    assert (len(pages), len(errors)) == (39 if missing == 50 else 40, 1)


def test_the_first_page_is_read_without_the_rest(small_limit):
    file = io.StringIO(json.dumps({"data": TRACES * 100}))
    assert next(json_values.records(file, False, "")).value == {"data": TRACES[:1]}
    assert file.tell() < 2000
