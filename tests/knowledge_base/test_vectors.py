import shutil

import pytest

from shopcorpus.errors import InputError
from shopcorpus.knowledge_base.query import Query
from shopcorpus.knowledge_base.vectors import Vectors, erase_vectors

ANN, BOB = "can I return my marmalade jumper?", "when is my delivery due?"


def stored(workspace):
    return b"".join(path.read_bytes() for path in (workspace.root / "cache").iterdir())


def test_a_later_build_embeds_only_what_is_new(shop, embedded):
    queries = [Query((ANN,), owner="ann")]
    shop.open().select(queries)
    shop.policy("returns.md", "Returns are accepted for 14 days.")
    embedded.clear()
    shop.open().select(queries)
    assert embedded == ["returns\nReturns are accepted for 14 days."]


def test_deleting_the_index_and_the_cache_changes_no_score(shop):
    shop.open().prepare()
    before = shop.open().search([(ANN, None)], 5)
    for folder in ("index", "cache"):
        shutil.rmtree(shop.workspace.root / folder)
    assert shop.open().search([(ANN, None)], 5) == before


def test_a_cached_vector_equals_a_fresh_one(workspace):
    vectors = Vectors(workspace)
    runs = [vectors.of([ANN], [owner]).tolist() for owner in (None, "ann", "ann")]
    assert runs[0] == runs[1] == runs[2]


def test_the_cache_holds_no_text_and_forgets_one_customer(workspace, embedded):
    vectors = Vectors(workspace)
    assert erase_vectors(workspace, "ann") == 0
    anns = vectors.of([ANN, BOB], ["ann", "bob"])[0].astype("float16").tobytes()
    assert b"marmalade" not in stored(workspace)
    assert anns in stored(workspace)
    assert erase_vectors(workspace, "ann") == 1
    assert anns not in stored(workspace)
    embedded.clear()
    vectors.of([ANN, BOB], ["ann", "bob"])
    assert embedded == [ANN]


def test_a_text_with_no_owner_leaves_no_trace(workspace):
    Vectors(workspace).of([ANN], [None])
    assert not list((workspace.root / "cache").iterdir())


def test_a_damaged_cache_or_model_is_named(bare):
    root = bare.workspace.root
    for name in ("cache/vectors-1.sqlite", "model/tokenizer.json", "model/onnx/model.onnx"):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text("rubbish" * 100)
    with pytest.raises(InputError, match=r"vectors-1\.sqlite.*delete"):
        Vectors(bare.workspace).of([ANN], ["ann"])
    with pytest.raises(InputError, match=r"knowledge\.embedding_model"):
        bare.open(embedding_model="model").search([(ANN, None)], 1)
