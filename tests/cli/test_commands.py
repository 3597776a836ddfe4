import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["build"], "shopcorpus ingest"),
        (["run"], "inbox/logs"),
        (["export", "latest", "--to", "out"], "shopcorpus build"),
        (["train", "sft"], "shopcorpus build"),
        (["eval", "solver"], "shopcorpus build"),
        (["ingest", "logs", "absent.jsonl"], "absent.jsonl"),
    ],
)
def test_an_empty_workspace_says_what_to_do(workspace, shopcorpus, arguments, advice):
    assert advice in shopcorpus(workspace.root, *arguments, status=2).stderr


def test_a_folder_that_is_no_workspace_points_to_init(tmp_path, shopcorpus):
    assert "shopcorpus init" in shopcorpus(tmp_path, "versions", status=2).stderr
    shopcorpus(tmp_path, "init", "shop")
    assert shopcorpus(tmp_path / "shop", "versions", "--json").json == []


def test_a_version_can_be_listed_queried_and_exported(published, shopcorpus, tmp_path):
    (listed,) = shopcorpus(published.root, "versions", "--json").json
    count = "SELECT count(*) AS n FROM examples WHERE split = 'test'"
    (row,) = shopcorpus(published.root, "sql", count, "--version", listed["version"], "--json").json
    shopcorpus(published.root, "export", listed["version"], "--format", "sft", "--to", tmp_path)
    assert len((tmp_path / "test.jsonl").read_bytes().splitlines()) == row["n"] > 0


def test_text_reaches_the_terminal_as_text(workspace, shopcorpus):
    shown = shopcorpus(workspace.root, "sql", "SELECT '[bold]hi' || chr(27) || '[2J' AS t").stdout
    assert "[bold]hi" in shown
    assert "\x1b" not in shown


def test_the_demo_keeps_out_of_a_users_workspace(workspace, shopcorpus):
    assert "new folder" in shopcorpus(workspace.root, "demo", ".", status=2).stderr
    assert not any(workspace.inbox("logs").iterdir())


def test_help_imports_nothing_heavy():
    code = "import sys, shopcorpus.cli; print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", code], text=True, env=os.environ
    ).split()
    assert not {"duckdb", "lancedb", "numpy", "polars", "prefect", "pyarrow", "torch"} & {*loaded}
