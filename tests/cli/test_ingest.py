import json

import pytest
from click.testing import CliRunner

from shopcorpus.cli import cli
from shopcorpus.errors import InputError


@pytest.fixture
def run(workspace, tmp_path):
    (tmp_path / "help.csv").write_text("Asked;Said\nDo you ship abroad?;Yes.\nAnd to Mars?;\n")

    def run(*options):
        arguments = ["-C", workspace.root, "ingest", "policies", tmp_path / "help.csv", *options]
        return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)

    return run


MAP = ("--map", "question=Asked", "--map", "Answer=2")


def test_the_report_is_a_sentence_or_json(run):
    assert run(*MAP).stdout.endswith("Read 1 file as questions. Accepted 1 (1 new), rejected 1.\n")
    report = json.loads(run(*MAP, "--json").stdout)
    assert (report["accepted"], report["rejected"], report["unchanged"]) == (1, 1, 1)


def test_a_dry_run_shows_the_format_the_mapping_and_records(run):
    shown = run(*MAP, "--dry-run").stdout
    for part in ("Format: questions", "by ';'", "question=asked, answer=said", "ship abroad"):
        assert part in shown


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "Add --map question=COLUMN --map answer=COLUMN"),
        (("--map", "anser=2"), "Did you mean `answer`"),
        (("--map", "answer=9"), "no column `9`"),
        (("--format", "question"), "Did you mean `questions`"),
    ],
)
def test_a_missing_or_wrong_option_is_named(run, options, message):
    with pytest.raises(InputError, match=message):
        run(*options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--map", "answer"), "FIELD=COLUMN"),
        (("--brand", "a"), "--brand is only for logs"),
        (("--valid-from", "1/2/25"), "such as 2025-03-31"),
        (("--encoding", "zip"), "not an encoding"),
        (("--replace", "--source", "a"), "every other --source"),
    ],
)
def test_bad_usage_is_refused(run, options, message):
    result = run(*options)
    assert result.exit_code == 2
    assert message in result.stderr
