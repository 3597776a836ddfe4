import pytest
from datasets import load_dataset

from shopcorpus.ingest.stage import ingest
from shopcorpus.pipeline.build import build
from shopcorpus.pipeline.demo import SHOP
from shopcorpus.pipeline.exporting import export
from shopcorpus.training.export import Form
from shopcorpus.warehouse.workspace import Workspace


@pytest.fixture(scope="module")
def claims(tmp_path_factory):
    workspace = Workspace.create(tmp_path_factory.mktemp("claims"))
    ingest(workspace, "catalog", [SHOP / "catalog"])
    workspace = workspace.overridden("media", photo_claims=True)
    build(workspace.overridden("build", problems=5, environments=("photo_claims",)))
    return workspace


@pytest.mark.parametrize("parquet", [False, True])
def test_the_vision_part_loads_with_a_picture_for_each_slot(claims, tmp_path, parquet):
    folder, cache = tmp_path / "out", str(tmp_path / "cache")
    export(claims, "latest", Form(parquet=parquet), folder)
    assert load_dataset(str(folder), split="train", cache_dir=cache)["messages"]
    for row in load_dataset(str(folder / "vision"), split="train", cache_dir=cache):
        slots = [part for m in row["prompt"] for part in m["content"] if part["type"] == "image"]
        assert [image.format for image in row["images"]] == ["PNG"] * len(slots) != []
    export(claims, "latest", Form("dpo"), folder)
    assert not list((folder / "vision").iterdir())
