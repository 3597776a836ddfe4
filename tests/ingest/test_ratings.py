import json
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from shopcorpus.cli import cli
from shopcorpus.errors import InputError
from shopcorpus.ingest.ratings import Ratings
from shopcorpus.ingest.stage import ingest
from shopcorpus.schemas.conversation import Call, Dialogue, Message, Score
from shopcorpus.schemas.row import Reject
from shopcorpus.warehouse.workspace import CONFIG_FILE, Workspace

CASES = Path(__file__).with_name("cases")
MARKS = {True: "+", False: "-", None: "?"}


def rated(values, name="rating", file="a.jsonl", liked=None):
    for value in values.split():
        reply = Message("assistant", "Yes.", scores=(Score(name, value, liked),))
        yield Dialogue(id=value, source=file, source_id=value, messages=(reply,))


def verdicts(rows, **given):
    return "".join(MARKS[row.messages[0].scores[0].liked] for row in Ratings(given).judged(rows))


def stored(workspace):
    return {d.source_id: d.scores[0].liked for d in workspace.warehouse.head().rows(Dialogue)}


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("1 0", "+-"),
        ("1 0 -1", "+?-"),
        ("0.9 0.5 0.1", "+?-"),
        ("1 2 3 4 5", "--?++"),
        ("0 -1 4,0", "??+"),
        ("0 4 5 7 8", "--??+"),
        ("5 40 79 95", "--?+"),
        ("Good thumbs_down true offered 4/5 4/10 90% 103 -101", "+-+?+-++-"),
        ("5 " * 60 + "99", "+" * 60 + "?"),
    ],
)
def test_the_scale_follows_from_all_the_values_in_any_order(values, expected):
    assert verdicts(rated(values)) == expected
    assert verdicts(list(rated(values))[::-1]) == expected[::-1]


@pytest.mark.parametrize("values", ["1 1", "0 0", "1 2", "1 2 3", "3 7", "12 40", "-2 2", "900"])
def test_values_that_fit_several_scales_are_asked_about(values):
    with pytest.raises(InputError, match=r"a\.jsonl: cannot tell the scale of `rating`.* --scale"):
        verdicts(rated(values))


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("user-feedback", "1 1", "++"),
        ("answerCorrectness", "0 0", "--"),
        ("toxicity", "0.9 0.1", "-?"),
        ("Hallucination", "true false", "-?"),
        ("non_toxic", "1 0", "??"),
        ("latency_score", "1 5", "??"),
        ("total cost", "0.01 0.9", "??"),
        ("escalated", "1 0", "??"),
    ],
)
def test_a_name_says_whether_a_score_is_a_verdict_and_which_way(name, values, expected):
    assert verdicts(rated(values, name)) == expected


def test_what_the_format_says_holds_unless_high_is_bad():
    assert verdicts(rated("1", liked=False)) == "-"
    assert verdicts(rated("true", "toxic", liked=True)) == "-"


def test_a_middling_rating_on_a_help_desks_own_scale_is_no_question():
    [row] = rated("good")
    row = replace(row, rating="3", scores=(Score("rating", "3"),))
    assert [judged.scores for judged in Ratings({}).judged([row])] == [row.scores]


def test_rows_come_back_from_their_wait_as_they_were():
    [first, second] = rated("5 good")
    call = Message("assistant", "\ud800", calls=(Call("refund", {"cents": 2**70}),))
    rest = [replace(second, messages=(call,)), Reject.of("ingest", "empty", "a.jsonl", 3)]
    assert list(Ratings({}).judged([first, *rest]))[1:] == rest


def test_a_named_scale_decides_and_may_be_upside_down():
    assert verdicts(rated("1 2 3"), rating="1..3") == "-?+"
    assert verdicts(rated("1 3 6", "Note"), note="6..1") == "+?-"
    assert verdicts(rated("true false", "escalated"), escalated="1..0") == "-+"
    assert verdicts(rated("1 good"), rating="none") == "??"


def test_a_file_with_few_ratings_goes_by_the_others():
    assert verdicts([*rated("1"), *rated("0 1", file="b")]) == "+-+"
    assert verdicts([*rated("1"), *rated("5", file="b")]) == "-+"
    with pytest.raises(InputError, match=r"a\.jsonl"):
        verdicts([*rated("5"), *rated("9", file="b")])


def test_each_file_of_one_ingest_has_its_own_scale(workspace):
    report = ingest(workspace, "logs", [CASES / "ratings_*.jsonl"])
    assert stored(workspace) == {"t1": True, "t0": False, "n5": None, "n10": True, "n9": True}
    assert report.scales == {"rating": "0..1 or 0..10"}


@pytest.fixture
def ones(tmp_path):
    (tmp_path / "ones.jsonl").write_text(
        (CASES / "ratings_thumbs.jsonl").read_text().split("\n")[0]
    )
    return tmp_path / "ones.jsonl"


def test_nothing_is_stored_until_the_option_in_the_question_is_given(workspace, ones):
    with pytest.raises(InputError) as refusal:
        ingest(workspace, "logs", [ones])
    assert not stored(workspace)
    option = shlex.split(re.search(r"--scale \S+", str(refusal.value))[0])
    command = ["-C", str(workspace.root), "ingest", "logs", str(ones), *option, "--json"]
    assert json.loads(CliRunner().invoke(cli, command).stdout)["scales"] == {"rating": "0..1"}
    assert stored(workspace) == {"t1": True}


@pytest.mark.parametrize(
    ("setting", "liked"),
    [("best_rating = 1", True), ("best_rating = 10", False), ('scales.rating = "1..5"', False)],
)
def test_a_setting_answers_the_question_for_good(workspace, ones, setting, liked):
    (workspace.root / CONFIG_FILE).write_text(f"[logs]\n{setting}\n")
    ingest(Workspace.open(workspace.root), "logs", [ones])
    assert stored(workspace) == {"t1": liked}
