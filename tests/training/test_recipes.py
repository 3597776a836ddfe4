import pytest

from shopcorpus.errors import InputError
from shopcorpus.schemas.config import TrainConfig
from shopcorpus.schemas.config.train import CPU_TOKENS
from shopcorpus.training.recipes import BUILT_IN, updated, with_recipe


def test_the_built_in_recipes_have_their_papers_settings():
    laptop, mindflow, rlve = (
        with_recipe(TrainConfig(), name) for name in ("laptop", "mindflow", "ecom-rlve")
    )
    assert len(BUILT_IN) == 3
    assert (laptop.model, laptop.max_tokens) == (TrainConfig().model, CPU_TOKENS)
    assert (mindflow.learning_rate, mindflow.epochs, mindflow.batch_size) == (2e-5, 4, 256)
    assert (rlve.rl.learning_rate, rlve.rl.steps, rlve.rl.rollouts) == (1e-5, 300, 8)


def test_a_recipe_changes_only_what_it_sets(tmp_path):
    (path := tmp_path / "mine.toml").write_text("[train]\nepochs = 1\n[train.rl]\nsteps = 7")
    before = updated(TrainConfig(), {"epochs": 3, "seed": 5, "rl": {"rollouts": 6}})
    after = with_recipe(before, str(path))
    assert (after.epochs, after.seed, after.rl.steps, after.rl.rollouts) == (1, 5, 7, 6)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (None, "one of: ecom-rlve, laptop, mindflow"),
        ("[train.rl]\nstpes = 3", "Did you mean `train.rl.steps`"),
        ("[train.rl]\nrollouts = 1", ">= 2"),
        ("[build]\nproblems = 3", "and no others"),
    ],
)
def test_a_wrong_recipe_is_told_the_fix(tmp_path, text, advice):
    if text:
        (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=advice):
        with_recipe(TrainConfig(), str(tmp_path / "mine.toml"))
