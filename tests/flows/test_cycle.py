import os
import shutil
import sqlite3
from contextlib import closing

from tests.cycle.conftest import webhook  # noqa: F401

HIDE_TORCH = """
import sys
from importlib.machinery import PathFinder

class Finder(PathFinder):
    @classmethod
    def find_spec(cls, name, *rest):
        return None if name in ("torch", "transformers", "trl") else super().find_spec(name, *rest)

sys.meta_path[sys.meta_path.index(PathFinder)] = Finder
"""


def without_torch(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(HIDE_TORCH)
    return os.environ | {"PYTHONPATH": str(tmp_path)}


def test_the_demo_is_a_prefect_flow_that_needs_no_torch(tmp_path, shopcorpus):
    env = without_torch(tmp_path)
    assert "train" in shopcorpus(tmp_path, "demo", "shop", "--train", env=env, status=2).stderr
    shown = shopcorpus(tmp_path, "demo", "shop", env=env).stdout
    (version,) = shopcorpus(tmp_path / "shop", "versions", "--json").json
    for part in ("model-written", "260 dialogues", version["version"], "thought", "Next, try"):
        assert part in shown
    with closing(sqlite3.connect(tmp_path / "shop" / ".prefect" / "prefect.db")) as prefect:
        assert prefect.execute("SELECT state_type FROM flow_run").fetchall() == [("COMPLETED",)]


def test_a_run_takes_real_exports_from_the_inbox_to_a_version(workspace, data, shopcorpus, webhook):  # noqa: F811
    shutil.copy(data / "abcd" / "dialogues.jsonl", workspace.inbox("logs"))
    for kind, files in [("policies", "abcd/policies/*"), ("catalog", "shopify/*.csv")]:
        for file in data.glob(files):
            shutil.copy(file, workspace.inbox(kind))
    (workspace.root / "shopcorpus.toml").write_text("[build]\nproblems = 100")
    cycle = shopcorpus(workspace.root, "run", "--json").json
    assert cycle["accepted"] == {"logs": 1004, "policies": 55, "catalog": 60}
    counts = """SELECT (SELECT count(*) FROM variants) AS variants,
        count(DISTINCT origin) AS origins FROM examples"""
    assert shopcorpus(workspace.root, "sql", counts, "--json").json == [
        {"variants": 66, "origins": 2}
    ]

    (workspace.root / "shopcorpus.toml").write_text("[build]\nproblems = 0\n[gate]\nmax_tokens = 9")
    assert "nothing was published" in shopcorpus(workspace.root, "run", status=1).stderr
    assert [version.id for version in workspace.warehouse.versions()] == [cycle["version"]]
    (told,) = webhook.bodies
    assert (told["stage"], told["event"]) == ("build", "gate failed")
    assert "corpus.train" in told["checks"]
