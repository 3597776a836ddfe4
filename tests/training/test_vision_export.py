import json
import shutil

import pyarrow.parquet as pq
import pytest
from datasets import load_dataset
from PIL import Image

from shopcorpus.build.stage import build
from shopcorpus.cycle.demo import SHOP
from shopcorpus.erasure import erase
from shopcorpus.ingest.stage import ingest
from shopcorpus.training.export import Form
from shopcorpus.training.exporting import export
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


@pytest.fixture
def photographed(claims, tmp_path):
    """Beside the drawn claims, two customers have each sent a photo."""
    workspace = Workspace.open(shutil.copytree(claims.root, tmp_path / "shop"))
    (workspace.root / "media").mkdir()
    with (logs := tmp_path / "chats.jsonl").open("w") as file:
        for id_, url, words, answer in [
            ("k-1", "media/box.png", "The box came crushed, look.", "That is a bad dent, sorry."),
            ("k-2", "media/tent.png", "Is this the right colour of tent?", "Yes, the teal one."),
        ]:
            Image.new("RGB", (33, 21), "teal").save(workspace.root / url)
            photo = {"type": "image_url", "image_url": {"url": url}}
            asked = {"role": "user", "content": [{"type": "text", "text": words}, photo]}
            said = [asked, {"role": "assistant", "content": answer}]
            print(json.dumps({"id": id_, "customer_id": id_, "messages": said}), file=file)
    ingest(workspace, "logs", [logs])
    workspace = workspace.overridden("media", photo_claims=True)
    build(workspace.overridden("build", problems=5, environments=("photo_claims",)))
    return workspace


def pictured(folder):
    """The last words of each row in `vision/`, by origin."""
    files = (folder / "vision").glob("*.parquet")
    rows = [row for file in files for row in pq.read_table(file).to_pylist()]
    return {o: [str(r["completion"]) for r in rows if r["origin"] == o] for o in ("log", "solver")}


def test_customers_pictures_are_exported_only_when_they_may_be_shared(photographed, shopcorpus):
    folder = photographed.root / "out"
    cards = [folder / "README.md", folder / "vision" / "README.md"]
    shopcorpus(photographed.root, "export", "latest", "--to", folder, "--share-customer-pictures")
    shared = pictured(folder)
    assert any("a bad dent" in words for words in shared["log"])
    assert all("customers' own, which are not redacted" in card.read_text() for card in cards)

    export(photographed, "latest", Form(), folder)
    assert pictured(folder) == {"log": [], "solver": shared["solver"]} != {"log": [], "solver": []}
    assert all("Every picture was drawn" in card.read_text() for card in cards)


@pytest.mark.parametrize("name", ["exports/sft", "out", ".out"])
def test_an_erasure_reaches_the_pictures_of_an_export(photographed, name):
    folder = photographed.root / name
    export(photographed, "latest", Form(share_customer_pictures=True), folder)
    before = pictured(folder)
    killed = shutil.copytree(folder / "vision", folder / ".draft" / "vision")
    erase(photographed, "k-1")
    kept = [words for words in before["log"] if "a bad dent" not in words]
    assert len(kept) == 1
    assert pictured(folder) == {"log": kept, "solver": before["solver"]} != before
    assert not list(killed.glob("*.parquet"))
