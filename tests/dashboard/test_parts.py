import csv
import io
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shopcorpus.dashboard.charts import curve
from shopcorpus.dashboard.chat import edits, pieces
from shopcorpus.dashboard.figures import percent
from shopcorpus.dashboard.memo import Memo
from shopcorpus.dashboard.sheets import sheet
from shopcorpus.schemas.conversation import Message, Span


def cell(value):
    return list(csv.reader(io.StringIO(sheet(["a"], [{"a": value}]).decode(), newline="")))[1][0]


@pytest.mark.parametrize("start", ["=", "+", "-", "@", "\t", "\r", " =", "\n=", "＝", "\ufeff@"])
def test_a_cell_that_could_be_a_formula_is_quoted(start):
    assert cell(f"{start}A1") == f"'{start}A1"


def test_other_cells_are_as_they_were():
    assert [cell(v) for v in ('退货, "now"\n=1', -1.5, None)] == ['退货, "now"\n=1', "-1.5", ""]


@given(st.text("aAßİ .*\n退", max_size=20), st.text("aß.*退", min_size=1), st.integers(0, 25))
def test_pieces_make_up_the_text(text, term, start):
    message = Message("user", text, stand_ins=(Span(start, start + 3, "name"),))
    found = list(pieces(message, [term]))
    assert "".join(piece.text for piece in found) == text
    assert "".join(piece.text for piece in found if piece.stand_in) == text[start : start + 3]


def test_an_edit_is_found_in_chinese_and_amid_much_that_is_the_same():
    assert list(edits("七天内退货", "十天内退货")) == [("七", True), ("天内退货", False)]
    same = " ".join(map(str, range(1000)))
    found = list(edits(f"{same} new end", f"{same} old end"))
    assert [text for text, differs in found if differs] == ["new "]
    assert len(found[0][0]) < 300


def test_a_long_curve_is_drawn_as_means():
    series = curve("loss", [0.0, 1.0, None, 2.0, 2.0] * 200)
    assert (set(series.values), series.at[0], series.at[-1]) == ({1.25}, 5, 1000)


def test_a_share_is_never_rounded_to_none_or_all():
    shares = (0, 1e-6, 0.004, 0.5, 0.996, 0.99999, 1)
    assert " ".join(map(percent, shares)) == "0% <0.1% 0.4% 50% 99.6% >99.9% 100%"


def test_slow_work_goes_on_by_itself_and_is_done_once():
    memo, release, runs = Memo(), threading.Event(), []

    def work():
        runs.append(release.wait())
        return "done"

    assert memo.get("key", work, 0) is memo.get("key", work, 0) is None
    assert memo.is_busy
    release.set()
    assert (memo.wait("key", work), runs, memo.is_busy) == ("done", [True], False)


def test_a_failure_is_not_remembered():
    memo = Memo()
    with pytest.raises(ZeroDivisionError):
        memo.wait("key", lambda: 1 / 0)
    assert memo.wait("key", lambda: 1) == 1
