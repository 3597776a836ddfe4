import shutil
from pathlib import Path
from random import Random

import pytest

from shopcorpus.build.stage import build
from shopcorpus.cycle.demo import SHOP
from shopcorpus.cycle.initial import set_up
from shopcorpus.errors import CheckError, InputError
from shopcorpus.evaluation.evaluating import evaluate
from shopcorpus.ingest.stage import ingest
from shopcorpus.training.runs import claim
from shopcorpus.warehouse.bucket import client
from shopcorpus.warehouse.workspace import Workspace
from tests.warehouse.bucket.hosts import PLAN, add_model, promotion


def test_weights_travel_in_pieces_and_only_when_they_are_needed(site, first, monkeypatch):
    monkeypatch.setattr(client, "_PIECE", 5 * 2**20)
    add_model(first, "modèle-1", weights := Random(0).randbytes(11 * 2**20))
    models = (other := site.host()).models
    assert [record.name for record in models.trained_on(["row"])] == ["modèle-1"]
    assert not list(other.root.rglob("*.safetensors"))
    assert Path(folder := models.locate("modèle-1"), "model.safetensors").read_bytes() == weights
    assert models.name_of(folder) == "modèle-1"
    assert models.locate("org/model") == "org/model"
    with pytest.raises(InputError, match="Choose another"):
        add_model(other, "modèle-1")


def test_a_model_whose_upload_breaks_off_is_absent_and_its_name_stays_free(site, first, gateway):
    other = site.host(endpoint=gateway.endpoint)
    gateway.fault = lambda request, _: request.path.endswith("seen.txt") and (400, [], b"")
    with pytest.raises(InputError, match="Cannot use"):
        add_model(other, "sft-1", file="half.bin")
    assert list(site.bucket.objects("models")) == ["models/sft-1/half.bin"]
    assert (other.models.workbench / "sft-1" / "model" / "half.bin").exists()
    assert (first.models.records(), first.models.locate("sft-1")) == ([], "sft-1")
    add_model(first, "sft-1")
    assert not Path(site.host().models.locate("sft-1"), "half.bin").exists()


def test_two_hosts_never_train_under_one_name(site, first, short_leases):
    other = site.host()
    with claim(first.models, PLAN, None) as ours:
        assert other.models.pending() == {"sft-1": "v1"}
        with claim(other.models, PLAN, None) as theirs:
            assert (ours.name, theirs.name) == ("sft-1", "sft-2")
        with pytest.raises(InputError, match="Another process"), claim(other.models, PLAN, "sft-1"):
            pass
    assert other.models.pending() == {}


def test_of_two_decisions_with_one_number_the_second_is_void(site, first):
    first.promotions.add(promotion("one"))
    with pytest.raises(CheckError, match="void"):
        site.host().promotions.add(promotion("two"))
    assert site.host().promotions.promoted() == "one"


def test_an_empty_folder_builds_and_evaluates_by_the_first_ones_rules(site, tmp_path):
    (root := tmp_path / "local").mkdir()
    (root / "shopcorpus.toml").write_text(
        '[knowledge]\nembedding_model = ""\n'
        '[build]\nproblems = 30\nenvironments = ["order_tracking"]\n[eval]\nproblems = 2\n'
    )
    ingest(local := set_up(root), "catalog", [SHOP / "catalog"])
    with (root / "checks.toml").open("a") as file:
        file.write("# A version's id covers this file.\n")
    first = site.move(Workspace.open(shutil.copytree(root, tmp_path / "first")))
    (tmp_path / "other").mkdir()
    shutil.copy(root / "shopcorpus.toml", tmp_path / "other")
    build(other := site.host())
    build(local)
    assert first.warehouse.version().id == local.warehouse.version().id
    result = evaluate(other, "solver", "latest", other.config.eval)
    assert first.evaluations.records() == [result]
    episodes = list(first.evaluations.episodes(result.id))
    assert len(episodes) == result.problems > 0

    first.evaluations.erase([], lambda line: episodes[0].problem.id.encode() in line)
    assert not list(site.host().root.rglob("episodes.jsonl"))
    assert list(other.evaluations.episodes(result.id)) == episodes[1:]
